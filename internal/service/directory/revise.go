package directory

// Revise gives one of this session's entries a new value. Unlike withdrawing it and publishing another, this
// leaves no moment at which a follower sees neither. A follower may miss a value, but never goes back to one.
func (d *Directory[V]) Revise(id ID, value *V) {
	if e := d.published.Get(id); e != nil {
		e.Value = value
		e.Revision++
		d.tell(d.members, Message[V]{Op: Publish, Entry: *e})
	}
}

// supersedes reports whether e is a later revision of old.
func (e Entry[V]) supersedes(old Entry[V]) bool {
	return e.Revision > old.Revision && e.Key == old.Key && e.Value != nil
}
