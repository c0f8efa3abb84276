// Package mutants shows that the checks can fail. It breaks one rule of the protocols at a
// time, and demands a test that fails then and passes otherwise.
//
//	go test ./internal/test/mutants                        # do the edits still apply?
//	go test ./internal/test/mutants -v -mutants            # is each mutant caught?
//	go test ./internal/test/mutants -v -mutants -run /lease # some of them, by name
//
// Each package lists its mutants in testdata/mutants.txt, one to a paragraph:
//
//	rule: a lease has no margin
//	caught by: internal/test/sim TestTheHolderHearsFirst
//	in: holder.go
//	- ttl - Margin(ttl)
//	+ ttl
//
// The text after "-" must occur once in the file, within the body of a function, however it is
// spaced or wrapped. It is replaced by the text after "+", if any. Either may take several
// lines, and a mutant may have several edits, each starting with "in:". A file of another
// package is named from the repository's root.
//
// If the test that is named misses its mutant, the run looks for another and prints its name.
package mutants
