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
	object, err := s.manifests.Get(routes.Name, r.PathValue("host"))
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

func writeOptions(r *http.Request) (options manifest.Options, err error) {
	if query := r.URL.Query(); query.Has("dryRun") {
		if options.DryRun, err = strconv.ParseBool(query.Get("dryRun")); err != nil {
			return options, refuse(badRequest, "dryRun is true or false")
		}
	}
	// A weak tag keeps its prefix, and so never matches (RFC 9110 §13.1.1).
	for _, line := range r.Header.Values("If-Match") {
		for tag := range strings.SplitSeq(line, ",") {
			options.IfMatch = append(options.IfMatch, strings.Trim(tag, "\" \t"))
		}
	}
	for _, line := range r.Header.Values("If-None-Match") {
		if options.IfAbsent = line == "*"; !options.IfAbsent {
			return options, refuse(badRequest, `in a write, If-None-Match can only be "*"`)
		}
	}
	return options, nil
}
