package web

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// OneLine makes a message safe for a terminal and a line-based log.
func OneLine(text string) string {
	var b strings.Builder
	for text = strings.ReplaceAll(text, "\n", "; "); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError || !strconv.IsPrint(r) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}

// WriteJSON also escapes what package json lets through and a terminal may act on:
// DEL, the C1 controls and the marks that reorder text.
func WriteJSON[T any](w io.Writer, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var safe []byte
	for _, char := range string(text) {
		if char == '\n' || strconv.IsPrint(char) {
			safe = utf8.AppendRune(safe, char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(safe, '\n'))
	return err
}
