package compact

import "iter"

// A List is a queue that can drop any element at once. Unlike container/list, its
// elements can live inside their owners. The zero value is empty.
type List[T any] struct {
	front *Element[T] // of a circle, so its prev is the back
	len   int
}

// An Element is a value's place in at most one List.
type Element[T any] struct {
	Value      T
	list       *List[T]
	prev, next *Element[T]
}

// Len returns the number of elements.
func (l *List[T]) Len() int { return l.len }

// Front returns the oldest value. The list must not be empty.
func (l *List[T]) Front() T { return l.front.Value }

// Rotate moves the oldest value to the back, and returns it. The list must not be empty.
func (l *List[T]) Rotate() T {
	l.front = l.front.next
	return l.front.prev.Value
}

// Has reports whether e is in l.
func (l *List[T]) Has(e *Element[T]) bool { return e.list == l }

// Push moves e to the back of l, from the list that it is in, if any.
func (l *List[T]) Push(e *Element[T]) {
	e.Remove()
	if l.len == 0 {
		l.front, e.prev = e, e
	}
	e.list, e.prev, e.next = l, l.front.prev, l.front
	e.prev.next, e.next.prev = e, e
	l.len++
}

// Remove takes e out of its list, if it is in one.
func (e *Element[T]) Remove() {
	l := e.list
	if l == nil {
		return
	}
	e.prev.next, e.next.prev = e.next, e.prev
	if l.len--; l.len == 0 {
		l.front = nil
	} else if l.front == e {
		l.front = e.next
	}
	e.list, e.prev, e.next = nil, nil, nil
}

// All visits the values, oldest first. The list must not change meanwhile.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for e, i := l.front, 0; i < l.len && yield(e.Value); i++ {
			e = e.next
		}
	}
}
