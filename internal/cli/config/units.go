package config

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/seqcast/seqcast/internal/proto/repair"
)

// Size is a number of bytes.
type Size int64

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// SizeUpTo returns a parser of a number and a unit: kB, MB, GB and TB are decimal; K, KiB and the like are binary.
func SizeUpTo(most Size) func(string) (Size, error) {
	return func(text string) (Size, error) {
		wrong := errors.New("use a size such as 65536, 512MiB or 10GB")
		n, unit := cutNumeral(text)
		scale, known := sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
		if n == nil || !known || scale == 1 && !n.IsInt() {
			return 0, wrong
		}
		amount := times(n, scale)
		if amount.Cmp(big.NewRat(int64(most), 1)) > 0 {
			return 0, fmt.Errorf("it is too large; use a size of at most %v", most)
		}
		bytes, ok := wholeUnits(amount)
		if !ok {
			return 0, wrong
		}
		return Size(bytes), nil
	}
}

// Window returns a flag for a publisher's window, which always fills.
func Window(to *Size) pflag.Value { return Value(to, "", SizeUpTo(repair.MaxCache)) }

// Cap returns a flag for an upper bound. Scripts give a huge one to mean none.
func Cap(to *Size) pflag.Value { return Value(to, "", SizeUpTo(math.MaxInt64)) }

// Set reads any size.
func (s *Size) Set(text string) error { return Cap(s).Set(text) }

// String rounds the size for people to read.
func (s Size) String() string {
	n, unit := float64(s), ""
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n >= 1024 {
			n, unit = n/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + unit
}

// Int returns the size, or the largest int if that is less.
func (s Size) Int() int { return int(min(s, math.MaxInt)) }

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// ParseDuration reads what time.ParseDuration does, and also days and any numeral, but nothing negative.
func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	wrong := errors.New("use a duration with its unit, such as 500ms, 30s, 1h30m or 7d")
	total := new(big.Rat)
	for more := true; more; more = text != "" {
		n, rest := cutNumeral(text)
		text = strings.TrimLeftFunc(rest, unicode.IsLetter)
		unit, known := durationUnits[strings.TrimSuffix(rest, text)]
		if n == nil || n.Sign() < 0 || !known {
			return 0, wrong
		}
		total.Add(total, times(n, int64(unit)))
	}
	d, ok := wholeUnits(total)
	if !ok {
		return 0, errors.New("use a duration from 1ns to 100000d")
	}
	return time.Duration(d), nil
}

// bandwidthUnits are in bits. Mb and its like are missing, as people mean bits or bytes by them.
var bandwidthUnits = map[string]int64{
	"bit": 1, "kbit": 1e3, "mbit": 1e6, "gbit": 1e9, "bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9,
	"B": 8, "kB": 8e3, "KB": 8e3, "MB": 8e6, "GB": 8e9, "KiB": 8 << 10, "MiB": 8 << 20, "GiB": 8 << 30,
}

// ParseBandwidth reads an amount a second, such as 800Mbit or 50MB, and returns it in bits. 0 needs no unit.
func ParseBandwidth(text string) (int64, error) {
	if text == "0" {
		return 0, nil
	}
	wrong := errors.New("use an amount a second with its unit, such as 800Mbit, 1Gbit or 50MB")
	n, rest := cutNumeral(text)
	unit := strings.TrimSuffix(strings.TrimSpace(rest), "/s")
	if lower := strings.ToLower(unit); strings.HasSuffix(lower, "bit") || strings.HasSuffix(unit, "bps") {
		unit = lower
	}
	scale, known := bandwidthUnits[unit]
	switch {
	case n != nil && !known && strings.HasSuffix(unit, "b"):
		return 0, fmt.Errorf("the unit %q is ambiguous: write Mbit or Gbit for bits, and MB or GB for bytes", unit)
	case n == nil || !known:
		return 0, wrong
	}
	bits, ok := wholeUnits(times(n, scale))
	if !ok {
		return 0, wrong
	}
	return bits, nil
}
