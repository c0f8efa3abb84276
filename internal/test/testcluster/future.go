package testcluster

// A Future is the result of a call that runs in the background.
type Future[T any] struct {
	c    *Cluster
	done chan struct{}
	*result[T]
}

type result[T any] struct {
	value T
	err   error
}

// Spawn runs call in the background.
func Spawn[T any](c *Cluster, call func() (T, error)) Future[T] {
	f := Future[T]{c, make(chan struct{}), new(result[T])}
	c.Tasks.Go(func() {
		defer close(f.done)
		f.value, f.err = call()
	})
	return f
}

// Wait waits for the call, and returns its error.
func (f Future[T]) Wait() error {
	<-f.done
	return f.err
}

// Get waits for the call, which must succeed.
func (f Future[T]) Get() T {
	f.c.Helper()
	f.c.OK(f.Wait())
	return f.value
}

// StillWaits checks that the call has not returned.
func (f Future[T]) StillWaits() {
	f.c.Helper()
	if IsClosed(f.done) {
		f.c.Fatalf("the call has returned, with the error %v", f.err)
	}
}
