package transport

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const streamText = "01020000-0000-0000-0000-000000000000"

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func TestTopicsArePrintableWordsJoinedByDots(t *testing.T) {
	for _, name := range []string{"a", "md.nasdaq", "börse.東京", "a/b-c_d", strings.Repeat("a", MaxTopic)} {
		assert.NoError(t, CheckTopic(name))
	}
	for name, want := range map[string]string{
		"": "empty", ".a": "empty word", "a.": "empty word", "a..b": "empty word", "\xff": "UTF-8",
		"a.*": "position 3 is a wildcard", "#": "wildcard", "a>": "wildcard",
		"a b": "position 2 is not allowed", "a\n": "not allowed", "a\u202e": "not allowed",
		strings.Repeat("a", MaxTopic+1): "limit is 255",
	} {
		err := CheckTopic(name)
		assert.ErrorIs(t, err, ErrInvalid, name)
		assert.ErrorContains(t, err, want)
	}
}

func TestPositionsAreReadWithOrWithoutAStream(t *testing.T) {
	for text, want := range map[string]Position{"7": {Sequence: 7}, streamText + ":18446744073709551615": {StreamID{1, 2}, 1<<64 - 1}} {
		got, err := ParsePosition(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "0", "-1", "1.5", "18446744073709551616", ":1", "stream:1", streamText, streamText + ":", streamText + ":1:2"} {
		_, err := ParsePosition(text)
		assert.Error(t, err, text)
	}
}

func TestStreamIsAUUIDInJSON(t *testing.T) {
	text, err := json.Marshal(StreamID{1, 2})
	require.NoError(t, err)
	assert.Equal(t, `"`+streamText+`"`, string(text))
	var id StreamID
	require.NoError(t, json.Unmarshal(text, &id))
	assert.Equal(t, StreamID{1, 2}, id)
}

func TestGapSaysItsRangeOrThatTheTailIsUnknown(t *testing.T) {
	gap := &GapError{Topic: "feed", Stream: StreamID{1, 2}, First: 5, Last: 7, Cause: CauseExpired}
	assert.EqualValues(t, 3, gap.Count())
	assert.EqualError(t, gap, "gap in feed stream "+streamText+": lost sequences 5 to 7 (expired)")
	gap.Last, gap.Cause = 0, CauseAbandoned
	assert.Zero(t, gap.Count())
	assert.ErrorContains(t, gap, "from sequence 5 on is unknown (abandoned)")
}

func TestMessageFindsItsFirstHeaderAndPrintsNoContent(t *testing.T) {
	m := Message{Topic: "feed", Position: Position{StreamID{1, 2}, 3}, Key: []byte("\x1b"), Data: []byte("data"), Headers: []Header{{"a", []byte("1")}, {"a", []byte("2")}}}
	value, ok := m.Header("a")
	assert.True(t, ok)
	assert.Equal(t, "1", string(value))
	_, ok = m.Header("A")
	assert.False(t, ok)
	assert.Equal(t, "feed "+streamText+`:3 key "\x1b", 4 bytes`, m.String())
}

func TestSecretIsReadBackFromHexAndItsErrorsQuoteNothing(t *testing.T) {
	s := NewSecret()
	assert.NotEqual(t, s, NewSecret())
	got, err := ParseSecret(strings.ToUpper(s.Hex()))
	require.NoError(t, err)
	assert.Equal(t, s, got)
	for _, text := range []string{"", s.Hex()[:62], s.Hex() + "00", s.Hex()[:63] + "g"} {
		_, err := ParseSecret(text)
		require.ErrorIs(t, err, ErrInvalid)
		assert.NotContains(t, err.Error(), s.Hex()[:16])
	}
}

func TestPrintedSettingsDoNotDependOnTheSecret(t *testing.T) {
	a, b := Network{Secrets: []Secret{NewSecret()}}, Network{Secrets: []Secret{NewSecret()}}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		assert.Equal(t, fmt.Sprintf(verb, a), fmt.Sprintf(verb, b), verb)
	}
	inJSON := func(n Network) string {
		text, err := json.Marshal(n)
		require.NoError(t, err)
		return string(text)
	}
	assert.Equal(t, inJSON(a), inJSON(b))
}

func FuzzText(f *testing.F) {
	for _, text := range []string{"md.nasdaq", streamText + ":7", Secret{1}.Hex(), "\x1b[2J:1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := CheckTopic(text); err != nil {
			require.True(t, printable(err.Error()), "%q", err)
		} else {
			require.True(t, printable(text))
		}
		if p, err := ParsePosition(text); err != nil {
			require.True(t, printable(err.Error()), "%q", err)
		} else {
			again, err := ParsePosition(p.String())
			require.NoError(t, err)
			require.Equal(t, p, again)
		}
		if s, err := ParseSecret(text); err == nil {
			require.Equal(t, strings.ToLower(text), s.Hex())
		}
	})
}
