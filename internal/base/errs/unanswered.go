package errs

import (
	"fmt"
	"strings"
)

// Unanswered is part of the error of a survey that was cut short.
type Unanswered struct{ IDs []string }

func (u Unanswered) Error() string {
	const most = 5
	text := `waiting for an answer from "` + strings.Join(u.IDs[:min(len(u.IDs), most)], `", "`) + `"`
	if len(u.IDs) > most {
		text += fmt.Sprintf(" and %d more", len(u.IDs)-most)
	}
	return text
}
