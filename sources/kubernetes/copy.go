package kubernetes

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// contents is what the local copy holds.
type contents struct {
	// Scope says what was watched. The objects of another scope would give wrong answers.
	Scope   string            `json:"scope"`
	Objects translate.Objects `json:"objects"`
}

func (s *Source) scope() string {
	return s.client.Server + "/" + strings.Join(slices.Compact(slices.Sorted(slices.Values(s.namespaces))), ",")
}

func (s *Source) saveCopy(objects translate.Objects) {
	s.copy.Save(func() contents { return contents{s.scope(), objects} })
}

// loadCopy returns nil if there is no copy to serve.
func (s *Source) loadCopy() *translate.Objects {
	saved, at, ok := s.copy.Load()
	if !ok {
		return nil
	}
	if saved.Scope != s.scope() {
		s.log.Warn("the local copy of Kubernetes is not served, because it is of another API server or of other namespaces")
		return nil
	}
	s.log.Warn("serving the local copy of Kubernetes", "saved", at)
	s.copied.Store(&at)
	return &saved.Objects
}
