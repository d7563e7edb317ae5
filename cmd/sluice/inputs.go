package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/sources/kubernetes"
)

// maxInputSize is above a request's limit, as comments and status are not sent.
const maxInputSize = 4 * manifest.MaxSize

// startsAsHCL matches a text whose first line, after comments, opens a block or sets a value.
var startsAsHCL = regexp.MustCompile(`\A(\s|#[^\r\n]*[\r\n])*(//|/\*|\w+[ \t]*["{=])`)

// isHCL goes by the file's name if that tells, and otherwise by its text.
func isHCL(name string, text []byte) bool {
	if extension := strings.ToLower(filepath.Ext(name)); isInputExtension(extension) {
		return extension == ".hcl"
	}
	return startsAsHCL.Match(text)
}

func isInputExtension(extension string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".hcl"}, strings.ToLower(extension))
}

// inputs are the manifests of one request, from several files.
type inputs struct {
	objects []manifest.Object
	places  []string // where each object is

	// mixed allows Kubernetes objects, which go into foreign.
	mixed   bool
	foreign []kubernetes.Document
	// maxSize, if set, replaces maxInputSize.
	maxSize int
}

// readInputs reads what can be applied.
func readInputs(paths []string, stdin io.Reader) (*inputs, error) {
	in := &inputs{}
	return in, in.readAll(paths, stdin)
}

// readAll reads files, the files directly in folders, and standard input for "-".
func (in *inputs) readAll(paths []string, stdin io.Reader) error {
	for _, path := range paths {
		var err error
		if path == "-" {
			err = in.read("stdin", stdin)
		} else {
			err = in.readPath(path)
		}
		if err != nil {
			return err
		}
	}
	if len(in.objects)+len(in.foreign) == 0 {
		return fmt.Errorf("%s: there is no manifest in %s; in a folder, files that end in .yaml, .yml, .json or .hcl are read", manifest.Invalid, strings.Join(paths, ", "))
	}
	return nil
}

func (in *inputs) readPath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return in.readFile(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() && name[0] != '.' && isInputExtension(filepath.Ext(name)) {
			if err := in.readFile(filepath.Join(path, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *inputs) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.read(path, file)
}

func (in *inputs) read(name string, r io.Reader) error {
	limit := cmp.Or(in.maxSize, maxInputSize)
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return err
	} else if len(data) > limit {
		return fmt.Errorf("TOO_LARGE: %s has over %d MiB: split it", name, limit>>20)
	}
	var objects []manifest.Object
	var foreign []manifest.Foreign
	if data, err = manifest.Text(data); err == nil {
		if isHCL(name, data) {
			return in.readHosts(name, data)
		}
		if in.mixed {
			objects, foreign, err = manifest.ParseMixed(data)
		} else {
			objects, err = manifest.Parse(data)
		}
	}
	if refusal, ok := errors.AsType[*manifest.Error](err); ok {
		return fmt.Errorf("%s: %s", refusal.Code, refusal.Details.At(placeIn(name, refusal.Details.Position)))
	}
	for _, object := range foreign {
		in.foreign = append(in.foreign, kubernetes.Document{Foreign: object, Place: placeIn(name, object.Position)})
	}
	for _, object := range objects {
		in.add(object, placeIn(name, object.Position))
	}
	return err
}

func (in *inputs) readHosts(name string, data []byte) error {
	hosts, err := config.ExtractHosts(name, data)
	if err != nil {
		return fmt.Errorf("%s: %s", manifest.Invalid, strings.TrimPrefix(err.Error(), "error: "))
	}
	for _, host := range hosts {
		in.add(routes.Object(host.Name, host.Text), name)
	}
	return nil
}

func (in *inputs) add(object manifest.Object, place string) {
	object.Status, object.Position = nil, manifest.Position{Document: len(in.objects) + 1}
	in.objects, in.places = append(in.objects, object), append(in.places, place)
}

func placeIn(file string, at manifest.Position) string {
	if at.Document == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d (document %d)", file, at.Line, at.Document)
}

// encode returns the body of a request, unless the server would refuse its size.
func (in *inputs) encode() ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(in.objects)
	if body.Len() > manifest.MaxSize {
		return nil, fmt.Errorf("TOO_LARGE: the manifests make a request of %d bytes, and one holds at most %d MiB: apply them in parts", body.Len(), manifest.MaxSize>>20)
	}
	return body.Bytes(), err
}

// locate makes a refusal name the file, in place of the position in the request.
func (in *inputs) locate(err error) error {
	if local, ok := errors.AsType[*manifest.Error](err); ok {
		err = &client.Error{Code: string(local.Code), Message: local.Error(), Details: local.Details}
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		if n := refusal.Details.Document; n > 0 && n <= len(in.places) {
			refusal.Message = refusal.Details.At(in.places[n-1])
		}
	}
	return err
}
