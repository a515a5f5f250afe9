package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

var progressShown atomic.Bool

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// showProgress keeps a line of figures on standard error until stop, if that
// is a terminal. It calls line from another goroutine, once a second.
func showProgress(line func() string) (stop func()) {
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				if text := line(); text != "" {
					progressShown.Store(true)
					fmt.Fprint(os.Stderr, eraseLine+text)
				}
			case <-done:
				fmt.Fprint(os.Stderr, eraseProgress())
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
}

// eraseProgress returns what must be written to standard error before a new line.
func eraseProgress() string {
	if progressShown.Swap(false) {
		return eraseLine
	}
	return ""
}

// overProgress is standard error, for whole lines that replace the line of figures.
type overProgress struct{}

func (overProgress) Write(line []byte) (int, error) {
	_, err := os.Stderr.WriteString(eraseProgress() + string(line))
	return len(line), err
}
