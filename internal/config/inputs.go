package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The limits leave room for 10,000 hosts, each with a file, a chain and a key of its own.
const (
	maxFileSize  = 16 << 20
	maxTotalSize = 256 << 20
	maxInputs    = 100_000
)

// Inputs records what one load saw of the file system, missing files included.
type Inputs struct {
	files    map[string]fingerprint
	listings map[Listing][]string
}

// fingerprint stands for a file's content, or for why it had none.
type fingerprint struct {
	sum     [sha256.Size]byte
	size    int
	failure string
}

func fingerprintOf(content []byte, err error) fingerprint {
	if err != nil {
		return fingerprint{failure: err.Error()}
	}
	return fingerprint{sum: sha256.Sum256(content), size: len(content)}
}

// Files yields the path of each file that the load read or tried to read.
func (in *Inputs) Files() iter.Seq[string] { return maps.Keys(in.files) }

// Listings yields each search that an include pattern made.
func (in *Inputs) Listings() iter.Seq[Listing] { return maps.Keys(in.listings) }

// Stale reports whether a load would now see something else. It compares
// content, because sizes and times can stay the same through a change.
func (in *Inputs) Stale() bool {
	for path, was := range in.files {
		if fingerprintOf(readRegular(path)) != was {
			return true
		}
	}
	for listing, was := range in.listings {
		if now, _ := listing.list(); !slices.Equal(now, was) {
			return true
		}
	}
	return false
}

// Change is a file that two loads saw differently.
type Change struct {
	Path string
	// Emptied is set if the file had content and now has not a byte.
	Emptied bool
}

// Since lists the files that are new, changed or gone since an earlier load, by path.
func (in *Inputs) Since(earlier *Inputs) []Change {
	var changes []Change
	for path, now := range in.files {
		if was := earlier.files[path]; was != now {
			changes = append(changes, Change{Path: path, Emptied: was.size > 0 && now.size == 0 && now.failure == ""})
		}
	}
	for path := range earlier.files {
		if _, kept := in.files[path]; !kept {
			changes = append(changes, Change{Path: path})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// Listing is the search of one directory for one segment of an include pattern.
type Listing struct {
	Dir     string
	pattern string
	// wantsDirs is set for every segment but the last.
	wantsDirs bool
}

// Accepts reports whether the search would now take the entry of that name. As
// in a shell, a wildcard skips hidden names, such as editors' lock files and the
// "..data" of a Kubernetes volume.
func (l Listing) Accepts(name string) bool {
	if ok, _ := filepath.Match(l.pattern, name); !ok || name[0] == '.' && l.pattern[0] != '.' {
		return false
	}
	info, err := os.Stat(filepath.Join(l.Dir, name))
	return l.wantsDirs == (err == nil && info.IsDir())
}

// list fails on a directory that it may not read, where [filepath.Glob] would drop its hosts unseen.
func (l Listing) list() ([]string, error) {
	entries, err := os.ReadDir(l.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if l.Accepts(entry.Name()) {
			paths = append(paths, filepath.Join(l.Dir, entry.Name()))
		}
	}
	return paths, nil
}

// reader is a load's only way to the file system. It reads each file once, so
// that all who name it see the same content.
type reader struct {
	inputs   *Inputs
	contents map[string]string
	total    int
}

func newReader() *reader {
	return &reader{
		inputs:   &Inputs{files: map[string]fingerprint{}, listings: map[Listing][]string{}},
		contents: map[string]string{},
	}
}

func (r *reader) checkLimits() error {
	if r.total > maxTotalSize || len(r.inputs.files)+len(r.inputs.listings) >= maxInputs {
		return fmt.Errorf("a configuration can read at most %d files and directories, of %d MiB in all", maxInputs, maxTotalSize>>20)
	}
	return nil
}

// read returns errors that leave out the path, which may be a misplaced secret.
func (r *reader) read(path string) (string, error) {
	if seen, ok := r.inputs.files[path]; ok {
		if seen.failure != "" {
			return "", errors.New(seen.failure)
		}
		return r.contents[path], nil
	}
	if err := r.checkLimits(); err != nil {
		return "", err
	}
	content, err := readRegular(path)
	r.inputs.files[path], r.contents[path] = fingerprintOf(content, err), string(content)
	r.total += len(content)
	return r.contents[path], err
}

// glob returns the files that pattern matches from dir, in the order of their names.
func (r *reader) glob(dir, pattern string) ([]string, error) {
	if strings.Contains(pattern, "**") {
		return nil, errors.New(`"**" is not supported: write one "*" for each level, as in "sites/*/*.hcl"`)
	}
	pattern = filepath.Clean(pattern)
	fixed, _ := filepath.Split(pattern[:max(0, strings.IndexAny(pattern, wildcards))])
	paths := []string{relativeTo(dir, fixed)}
	segments := strings.Split(pattern[len(fixed):], string(filepath.Separator))
	for i, segment := range segments {
		if _, err := filepath.Match(segment, ""); err != nil {
			return nil, err
		}
		var found []string
		for _, path := range paths {
			matches, err := r.list(Listing{Dir: path, pattern: segment, wantsDirs: i < len(segments)-1})
			if err != nil {
				return nil, err
			}
			found = append(found, matches...)
		}
		paths = found
	}
	return paths, nil
}

const wildcards = "*?["

func (r *reader) list(l Listing) ([]string, error) {
	if paths, ok := r.inputs.listings[l]; ok {
		return paths, nil
	}
	if err := r.checkLimits(); err != nil {
		return nil, err
	}
	paths, err := l.list()
	r.inputs.listings[l] = paths
	return paths, err
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func readRegular(path string) (content []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() <= maxFileSize:
		content, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if max(info.Size(), int64(len(content))) > maxFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFileSize>>20)
	}
	return content, err
}
