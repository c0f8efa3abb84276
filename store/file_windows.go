package store

import "os"

// syncDir does nothing: Windows can't sync a directory that os.Open opened, and
// NTFS journals the entry.
func syncDir(string) error { return nil }

// abandon closes a file that is still mapped, which also unlocks it.
func abandon(f *os.File) error { return f.Close() }
