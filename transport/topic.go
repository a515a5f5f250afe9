package transport

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckTopic reports why name cannot be a topic. A topic is words joined by
// dots, such as "md.nasdaq", without spaces or the wildcards * # and >.
// Topics that start with "sc." are reserved for seqcast's own packages, and a
// subscriber's wildcards pass them over.
func CheckTopic(name string) error {
	fail := func(why string) error { return fmt.Errorf("%w topic %q: %s", ErrInvalid, name, why) }
	switch {
	case name == "":
		return fail("it is empty; use words joined by dots, such as md.nasdaq")
	case len(name) > MaxTopic:
		return fmt.Errorf("%w topic of %d bytes: the limit is %d", ErrInvalid, len(name), MaxTopic)
	case !utf8.ValidString(name):
		return fail("it is not UTF-8")
	case name[0] == '.' || name[len(name)-1] == '.' || strings.Contains(name, ".."):
		return fail("it has an empty word; remove the extra dot")
	}
	for i, r := range name {
		if r == '*' || r == '#' || r == '>' {
			return fail(fmt.Sprintf("%q at position %d is a wildcard, which only a subscription may use", r, i+1))
		}
		if r == ' ' || !unicode.IsPrint(r) {
			return fail(fmt.Sprintf("%q at position %d is not allowed; join words with dots", r, i+1))
		}
	}
	return nil
}
