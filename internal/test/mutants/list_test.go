package mutants

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
)

// A mutant breaks one rule.
type mutant struct {
	rule     string
	pkg      string // that lists it
	caughtBy trial
	edits    []edit
}

// An edit replaces the one occurrence of old in a file, which is named from the repository's root.
type edit struct{ file, old, new string }

// pattern matches the edit's old text, whatever white space is between its words.
func (e edit) pattern() *regexp.Regexp {
	return regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(e.old)), `\s+`))
}

// listMutants reads the lists of all packages.
func listMutants() (all []mutant, err error) {
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		pkg, isList := strings.CutSuffix(name, "/testdata/mutants.txt")
		if err != nil || !isList {
			return err
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			m, err := parseMutant(pkg, paragraph)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			all = append(all, m)
		}
		return nil
	})
	return all, err
}

func parseMutant(pkg, paragraph string) (mutant, error) {
	m := mutant{pkg: pkg}
	for line := range strings.SplitSeq(paragraph, "\n") {
		switch key, text, _ := strings.Cut(line, " "); {
		case key == "rule:":
			m.rule = text
		case key == "caught":
			m.caughtBy.pkg, m.caughtBy.run, _ = strings.Cut(strings.TrimPrefix(text, "by: "), " ")
		case key == "in:" && strings.Contains(text, "/"):
			m.edits = append(m.edits, edit{file: text})
		case key == "in:":
			m.edits = append(m.edits, edit{file: path.Join(pkg, text)})
		case key == "-" && len(m.edits) > 0:
			m.edits[len(m.edits)-1].old += "\n" + text
		case key == "+" && len(m.edits) > 0:
			e := &m.edits[len(m.edits)-1]
			e.new = strings.TrimPrefix(e.new+"\n"+text, "\n")
		default:
			return m, fmt.Errorf("the line %q makes no sense here", line)
		}
	}
	if m.rule == "" || m.caughtBy.run == "" || len(m.edits) == 0 {
		return m, fmt.Errorf("this mutant lacks its rule, its test or its edits:\n%s", paragraph)
	}
	m.caughtBy.run = "^" + m.caughtBy.run + "$"
	return m, nil
}
