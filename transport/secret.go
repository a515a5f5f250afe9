package transport

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
)

// Secret is a key that seals and authenticates a bus.
type Secret [32]byte

// NewSecret returns a random secret.
func NewSecret() Secret {
	var s Secret
	rand.Read(s[:])
	return s
}

// String hides the secret, so that printing a configuration does not leak it.
func (Secret) String() string { return "(secret)" }

// Format hides it from every verb of package fmt.
func (s Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, s.String()) }

// MarshalText hides it from encoders, such as slog's JSON handler.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Hex returns the 64 hexadecimal digits that ParseSecret reads.
func (s Secret) Hex() string { return hex.EncodeToString(s[:]) }

// ParseSecret reads 64 hexadecimal digits. Its error never quotes the text.
func ParseSecret(text string) (Secret, error) {
	b, err := hex.DecodeString(text)
	if err != nil || len(b) != len(Secret{}) {
		return Secret{}, fmt.Errorf("%w secret: it must be 64 hexadecimal digits; make one with seqcast keygen", ErrInvalid)
	}
	return Secret(b), nil
}
