package admin

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout"
)

func (s *Server) list(kind string) handle {
	return func(w http.ResponseWriter, r *http.Request) (err error) {
		var list manifest.List
		if rollout.IsManifest(manifest.Object{Kind: kind}) {
			list, err = s.options.Rollouts.List(r.Context(), kind, scopeIn(r))
		} else {
			list, err = s.manifests.List(kind)
		}
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, list)
	}
}

// nameIn returns the name in a request's path, where a deployment may have its id.
func (s *Server) nameIn(r *http.Request, kind string) string {
	if kind == managed.DeploymentKind {
		return s.options.Builder.DeploymentName(r.PathValue("name"))
	}
	return r.PathValue("name")
}

func (s *Server) get(kind string) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		object, err := s.manifests.Get(kind, s.nameIn(r, kind), versionsIn(r.Header.Values("If-Match")))
		if err != nil {
			return err
		}
		w.Header().Set("ETag", strconv.Quote(object.Metadata.ResourceVersion))
		return writeJSON(w, http.StatusOK, object)
	}
}

func (s *Server) put(kind string) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		options, text, err := readWrite(w, r)
		if err != nil {
			return err
		}
		objects, err := manifest.Parse(text)
		if err != nil {
			return err
		} else if len(objects) != 1 {
			return refuse(manifest.Invalid, "the body must be one manifest: send several to POST /api/v1/apply")
		}
		options.Target = manifest.Reference(kind, s.nameIn(r, kind))
		outcome, err := s.applyAll(r, objects, options)
		if err != nil {
			return err
		}
		return s.stored(w, r, outcome)
	}
}

func (s *Server) editDeployment(parse func(body json.RawMessage) (manifest.Edit, error)) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		options, text, err := readWrite(w, r)
		if err != nil {
			return err
		}
		body, err := manifest.JSON(text)
		if err != nil {
			return err
		}
		edit, err := parse(body)
		if err != nil {
			return err
		}
		outcome, err := s.manifests.Update(r.Context(), managed.DeploymentKind, s.nameIn(r, managed.DeploymentKind), edit, options)
		if err != nil {
			return err
		}
		return s.stored(w, r, outcome)
	}
}

func (s *Server) delete(kind string) handle {
	return func(w http.ResponseWriter, r *http.Request) error { return s.remove(w, r, kind, s.nameIn(r, kind)) }
}

func (s *Server) remove(w http.ResponseWriter, r *http.Request, kind, name string) error {
	options, err := writeOptions(r)
	if err != nil {
		return err
	}
	outcome, err := s.manifests.Delete(r.Context(), kind, name, options)
	if err != nil {
		return err
	}
	return s.written(w, r, http.StatusOK, outcome)
}

// stored answers the PUT of one object.
func (s *Server) stored(w http.ResponseWriter, r *http.Request, outcome manifest.Outcome) error {
	status := http.StatusOK
	if result := outcome.Results[0]; !outcome.DryRun {
		if result.ResourceVersion != "" {
			w.Header().Set("ETag", strconv.Quote(result.ResourceVersion))
		}
		if result.Action == manifest.Created {
			status = http.StatusCreated
		}
	}
	return s.written(w, r, status, outcome)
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
	outcome, err := s.applyAll(r, objects, options)
	if err != nil {
		return err
	}
	return s.written(w, r, http.StatusOK, outcome)
}

func (s *Server) reconcile(w http.ResponseWriter, r *http.Request) error {
	outcome, err := s.options.Services.Reconcile(r.Context(), r.PathValue("name"))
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
