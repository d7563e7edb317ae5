package file

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"

	"github.com/sluice/sluice/internal/config"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// watcher tells which file system events may have changed a load's inputs. It
// watches directories, because most tools replace a file instead of writing to it.
type watcher struct {
	log *slog.Logger
	// notify is nil, and its channels with it, where the system refuses to watch.
	notify  *fsnotify.Watcher
	events  <-chan fsnotify.Event
	errors  <-chan error
	writers *writers
	warned  bool

	// All paths here are absolute and lead through no link.
	entries  map[string]bool
	listings map[string][]config.Listing
	dirs     map[string]bool
}

func newWatcher(log *slog.Logger) *watcher {
	w := &watcher{log: log, writers: newWriters()}
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		w.warn(err)
		return w
	}
	w.notify, w.events, w.errors = notify, notify.Events, notify.Errors
	return w
}

func (w *watcher) close() {
	w.writers.close()
	if w.notify != nil {
		w.notify.Close()
	}
}

func (w *watcher) warn(err error) {
	if !w.warned {
		w.warned = true
		w.log.Warn("cannot watch every configuration file, so a change may take some seconds to apply", "error", err.Error())
	}
}

// follow replaces the inputs that are watched.
func (w *watcher) follow(inputs *config.Inputs) {
	previous := w.dirs
	w.entries, w.listings, w.dirs = map[string]bool{}, map[string][]config.Listing{}, map[string]bool{}
	for path := range inputs.Files() {
		w.note(trace(path))
	}
	for listing := range inputs.Listings() {
		steps := trace(listing.Dir)
		w.note(steps)
		dir := steps[len(steps)-1]
		w.dirs[dir] = true
		w.listings[dir] = append(w.listings[dir], listing)
	}
	w.writers.follow(w.dirs)
	if w.notify == nil {
		return
	}
	for dir := range previous {
		if !w.dirs[dir] {
			_ = w.notify.Remove(dir) // fails if the watch ended with its directory
		}
	}
	// Known paths are added again, because another directory may have taken their place.
	for dir := range w.dirs {
		if err := w.notify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			w.warn(err)
		}
	}
}

func (w *watcher) note(entries []string) {
	for _, entry := range entries {
		w.entries[entry], w.dirs[filepath.Dir(entry)] = true, true
	}
}

// concerns reports whether an event touches an input, the way to one, or a new match of a pattern.
func (w *watcher) concerns(event fsnotify.Event) bool {
	w.writers.catchUp()
	path := filepath.Clean(event.Name)
	if w.dirs[path] && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) || w.entries[path] {
		return true
	}
	return event.Has(fsnotify.Create) && w.matches(path)
}

func (w *watcher) matches(path string) bool {
	return slices.ContainsFunc(w.listings[filepath.Dir(path)], func(l config.Listing) bool { return l.Accepts(filepath.Base(path)) })
}

// beingWritten reports whether a program is known to have written to a file and not closed it yet.
func (w *watcher) beingWritten(path string) bool {
	w.writers.catchUp()
	steps := trace(path)
	return w.writers.holds(steps[len(steps)-1])
}

// trace returns the directory entries that decide what path leads to: each link
// on the way, and last the file itself or the first part that is missing.
// Kubernetes and certbot update a file by replacing such a link.
func trace(path string) []string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	var links []string
	reached, rest := splitRoot(path)
	for len(rest) > 0 && len(links) < maxLinks {
		entry := filepath.Join(reached, rest[0])
		rest = rest[1:]
		if _, err := os.Lstat(entry); err != nil {
			return append(links, entry)
		}
		target, err := os.Readlink(entry)
		if err != nil {
			reached = entry
			continue
		}
		links = append(links, entry)
		root, parts := splitRoot(target)
		if filepath.IsAbs(target) {
			reached = root
		}
		rest = append(parts, rest...)
	}
	return append(links, reached)
}

func splitRoot(path string) (root string, parts []string) {
	const separator = string(filepath.Separator)
	volume := filepath.VolumeName(path)
	return volume + separator, strings.Split(path[len(volume):], separator)
}
