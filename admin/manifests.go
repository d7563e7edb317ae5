package admin

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
)

func (s *Server) listRoutes(w http.ResponseWriter, _ *http.Request) error {
	list, err := s.manifests.List(routes.Name)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, list)
}

func (s *Server) getRoute(w http.ResponseWriter, r *http.Request) error {
	format := r.URL.Query().Get("format")
	if format != "" && format != "text" && format != "manifest" {
		return refuse(badRequest, `format is "text" or "manifest"`)
	}
	object, err := s.manifests.Get(routes.Name, r.PathValue("host"), versionsIn(r.Header.Values("If-Match")))
	if err != nil {
		return err
	}
	w.Header().Set("ETag", strconv.Quote(object.Metadata.ResourceVersion))
	if format == "manifest" {
		return writeJSON(w, http.StatusOK, object)
	}
	var spec routes.Spec
	if err := json.Unmarshal(object.Spec, &spec); err != nil {
		return err
	}
	contentType := "text/plain; charset=utf-8"
	if strings.HasPrefix(strings.TrimSpace(spec.HCL), "{") {
		contentType = jsonType
	}
	write(w, http.StatusOK, contentType, []byte(spec.HCL))
	return nil
}

func (s *Server) putRoute(w http.ResponseWriter, r *http.Request) error {
	options, text, err := readWrite(w, r)
	if err != nil {
		return err
	}
	outcome, err := s.manifests.Apply(r.Context(), []manifest.Object{routes.Object(r.PathValue("host"), string(text))}, options)
	if refusal, ok := errors.AsType[*manifest.Error](err); ok {
		refusal.Details.Field = "" // the client sent no manifest
		if refusal.Code == manifest.Invalid && isManifest(text) {
			return refuse(manifest.Invalid, "the body is a manifest, not the inside of a host block: send it to POST /api/v1/apply")
		}
	}
	if err != nil {
		return err
	}
	status := http.StatusOK
	if result := outcome.Results[0]; !outcome.DryRun {
		w.Header().Set("ETag", strconv.Quote(result.ResourceVersion))
		if result.Action == manifest.Created {
			status = http.StatusCreated
		}
	}
	return s.written(w, r, status, outcome)
}

func isManifest(text []byte) bool {
	objects, _ := manifest.Parse(text)
	return len(objects) > 0
}

func (s *Server) deleteRoute(w http.ResponseWriter, r *http.Request) error {
	options, err := writeOptions(r)
	if err != nil {
		return err
	}
	outcome, err := s.manifests.Delete(r.Context(), routes.Name, r.PathValue("host"), options)
	if err != nil {
		return err
	}
	return s.written(w, r, http.StatusOK, outcome)
}

func (s *Server) apply(w http.ResponseWriter, r *http.Request) error {
	options, text, err := readWrite(w, r)
	if err != nil {
		return err
	}
	objects, err := manifest.Parse(text)
	if err != nil {
		return err
	}
	outcome, err := s.manifests.Apply(r.Context(), objects, options)
	if err != nil {
		return err
	}
	return s.written(w, r, http.StatusOK, outcome)
}

// written logs who changed what, and answers.
func (s *Server) written(w http.ResponseWriter, r *http.Request, status int, outcome manifest.Outcome) error {
	for _, result := range outcome.Results {
		if !outcome.DryRun && result.Action != manifest.Unchanged {
			s.options.Log.Info("object "+string(result.Action), "kind", result.Kind, "name", result.Name, "revision", outcome.Revision, "client", r.RemoteAddr)
		}
	}
	return writeJSON(w, status, outcome)
}

func readWrite(w http.ResponseWriter, r *http.Request) (options manifest.Options, text []byte, err error) {
	if options, err = writeOptions(r); err != nil {
		return options, nil, err
	}
	if r.Header.Get("Content-Range") != "" { // RFC 9110 §14.5
		return options, nil, refuse(badRequest, "a write takes no Content-Range: send the whole text")
	}
	if r.ContentLength <= manifest.MaxSize {
		text, err = io.ReadAll(http.MaxBytesReader(w, r.Body, manifest.MaxSize))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || r.ContentLength > manifest.MaxSize {
		return options, nil, refuse(tooLarge, "a request holds at most %d MiB: split it", manifest.MaxSize>>20)
	} else if err != nil {
		return options, nil, refuse(badRequest, "the body cannot be read: %v", err)
	}
	text, err = manifest.Text(text)
	return options, text, err
}
