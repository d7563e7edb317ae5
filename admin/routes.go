package admin

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
)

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
	object := routes.Object(r.PathValue("host"), string(text))
	if current, err := s.manifests.Get(routes.Name, r.PathValue("host"), nil); err == nil {
		object.Metadata.Namespace = current.Metadata.Namespace // the text has no place for it
	}
	outcome, err := s.manifests.Apply(r.Context(), []manifest.Object{object}, options)
	if refusal, ok := errors.AsType[*manifest.Error](err); ok {
		refusal.Details.Field = "" // the client sent no manifest
		if refusal.Code == manifest.Invalid && isManifest(text) {
			return refuse(manifest.Invalid, "the body is a manifest, not the inside of a host block: send it to POST /api/v1/apply")
		}
	}
	if err != nil {
		return err
	}
	return s.stored(w, r, outcome)
}

func isManifest(text []byte) bool {
	objects, _ := manifest.Parse(text)
	return len(objects) > 0
}

func (s *Server) deleteRoute(w http.ResponseWriter, r *http.Request) error {
	return s.remove(w, r, routes.Name, r.PathValue("host"))
}
