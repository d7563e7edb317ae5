package file

import (
	"encoding/binary"
	"maps"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxOpenFiles bounds what a directory full of log files can make writers remember.
const maxOpenFiles = 10_000

// writers knows which files were written to and not yet closed. It has an
// inotify queue of its own, because fsnotify does not pass on IN_CLOSE_WRITE.
// Where it cannot tell, it takes a file to be closed.
type writers struct {
	// queue is negative if the system refused one.
	queue  int
	dirs   map[int]string
	open   map[string]bool
	buffer [16 << 10]byte
}

func newWriters() *writers {
	queue, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		queue = -1
	}
	return &writers{queue: queue, open: map[string]bool{}}
}

func (w *writers) close() {
	if w.queue >= 0 {
		unix.Close(w.queue)
	}
}

// follow replaces the directories whose files are tracked.
func (w *writers) follow(dirs map[string]bool) {
	const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_EXCL_UNLINK
	w.catchUp()
	previous := w.dirs
	w.dirs = make(map[int]string, len(dirs))
	kept := map[string]bool{}
	for dir := range dirs {
		if watch, err := unix.InotifyAddWatch(w.queue, dir, events); err == nil {
			w.dirs[watch], kept[dir] = dir, previous[watch] == dir
		}
	}
	for watch := range previous {
		if w.dirs[watch] == "" {
			_, _ = unix.InotifyRmWatch(w.queue, uint32(watch)) // fails if the watch ended with its directory
		}
	}
	maps.DeleteFunc(w.open, func(path string, _ bool) bool { return !kept[filepath.Dir(path)] })
}

// catchUp takes in the events that are waiting, without blocking.
func (w *writers) catchUp() {
	for {
		n, err := unix.Read(w.queue, w.buffer[:])
		if err != nil {
			return
		}
		// Each is a struct inotify_event: watch, mask, cookie, length, then the name.
		for events := w.buffer[:n]; len(events) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			w.record(filepath.Join(w.dirs[int(watch)], unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])), mask)
			events = events[end:]
		}
		if n < len(w.buffer)/2 {
			return // that was all; a busy log file would keep the queue from ever being empty
		}
	}
}

func (w *writers) record(path string, mask uint32) {
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		clear(w.open)
	case mask&unix.IN_MODIFY == 0:
		delete(w.open, path)
	case len(w.open) < maxOpenFiles:
		w.open[path] = true
	}
}

func (w *writers) holds(path string) bool { return w.open[path] }
