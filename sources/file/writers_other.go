//go:build !linux

package file

// writers takes every file to be closed: only Linux tells cheaply when a writer has finished.
type writers struct{}

func newWriters() *writers              { return &writers{} }
func (*writers) close()                 {}
func (*writers) follow(map[string]bool) {}
func (*writers) catchUp()               {}
func (*writers) holds(string) bool      { return false }
