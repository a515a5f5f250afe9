package sim

import "time"

// program is what runs on a host and can be restarted.
type program interface {
	start()
	stop(clean bool)
}

// disturb applies a fault to a host for d, unless it has one already.
func (w *world) disturb(h *host, what string, d time.Duration, apply func(on bool)) {
	if h.faults > 0 {
		return
	}
	w.tell("%s is %s for %v", h.name, what, d)
	h.faults++
	apply(true)
	w.after(d, func() {
		w.tell("%s is no longer %s", h.name, what)
		h.faults, h.calmAt = h.faults-1, w.now
		apply(false)
	})
}

// partition puts hosts on a side of their own, on the given networks.
func (w *world) partition(d time.Duration, nets []int, hosts ...*host) {
	for _, h := range hosts {
		w.disturb(h, "cut off", d, func(on bool) {
			for _, net := range nets {
				if h.side[net] = 0; on {
					h.side[net] = hosts[0].index
				}
			}
		})
	}
}

func (w *world) cut(d time.Duration, hosts ...*host) { w.partition(d, []int{0, 1}, hosts...) }

func (w *world) deafen(d time.Duration, h *host) {
	w.disturb(h, "deaf to multicast", d, func(on bool) { h.deaf = on })
}

func (w *world) silence(d time.Duration, h *host) {
	w.disturb(h, "mute", d, func(on bool) { h.mute = on })
}

func (w *world) pause(d time.Duration, n *node) {
	if n == nil || n.dead {
		return
	}
	w.disturb(n.host, "paused", d, func(on bool) {
		if n.paused = on; !on {
			n.resume()
		}
	})
}

// restart stops a program and starts it d later.
func (w *world) restart(d time.Duration, p program, clean bool) {
	p.stop(clean)
	w.after(d, p.start)
}

// setClock steps a host's wall clock, which only programs that start later see.
func (w *world) setClock(h *host, step time.Duration) {
	w.tell("the clock of %s steps by %v", h.name, step)
	h.offset += step
	for _, p := range w.publishers {
		for _, s := range w.streams {
			s.blurred = s.blurred || step != 0 && p.host == h && p.journal != nil && s.publisher.host == h
		}
	}
}

// spoil makes a logger's disk full or failing for d.
func (w *world) spoil(d time.Duration, l *logger, full bool) {
	w.tell("the disk of %s is spoilt for %v, full %t", l.host.name, d, full)
	if full {
		l.disk.SetCapacity(1 + w.rand.Int64N(64<<10))
	} else {
		l.disk.SetFailing(true)
	}
	l.spoilt++
	w.after(d, func() {
		if l.spoilt--; l.spoilt == 0 {
			l.disk.SetCapacity(0)
			l.disk.SetFailing(false)
		}
	})
}

func (w *world) flipBit(l *logger) {
	path, offset := l.disk.FlipBit(w.rand)
	w.tell("a bit flips on %s in %s at %d", l.host.name, path, offset)
	l.flipped = true
}
