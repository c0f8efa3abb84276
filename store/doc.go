// Package store keeps a member's votes and its view of the cluster across
// crashes. [Bolt] keeps them on disk; [Memory] is for tests and for a node on
// its own. Package storetest checks other implementations of [Store].
//
// # Format
//
// A data directory holds peerlock.db, a bbolt file with 4096-byte pages. In
// version 1 it has three buckets:
//
//	header  key 1: the format version; key 2: the digest
//	low     records with keys below 16
//	main    all other records
//
// Low keys are kept apart so that a large value under one is not rewritten
// whenever the serial numbers next to it come and go.
//
// Keys and the header's values are 8 bytes. Every value is followed by 4 more,
// the CRC-32C of the key and the value. The digest is the sum, modulo 2⁶⁴, of
// all records' checksums and the ID of the last bbolt transaction, so it shows
// a record that is missing, extra or stale. Integers are big-endian.
//
// Later versions keep the page size and the version's place, so that any
// release can refuse a newer file by name.
//
// # Damage
//
// A member that forgets a vote can give a lock two holders, while one that
// starts blank is safely taken in as new. So a file in any doubt is refused,
// and never repaired or written to. Damage to unused space is ignored.
//
// That includes a file with one bad meta page, where bbolt would fall back on
// the other and might undo a commit. A power cut doesn't leave one: all of a
// meta page that ever changes lies in its first 80 bytes, and a disk writes a
// sector whole or not at all. On a disk that does tear sectors, the price is a
// member to be replaced, not a lost vote.
//
// A whole file put back from an older copy is noticed here only if the store is open
// at the time. Otherwise that is for the other nodes to notice.
package store
