package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/report"
)

const (
	maxStreams    = 32
	streamEvery   = time.Second
	streamTimeout = 10 * time.Second
)

func windowIn(r *http.Request) (time.Duration, error) {
	window, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("window"), "1m"))
	if err != nil || window <= 0 {
		return 0, refuse(badRequest, `window is a duration above zero, such as "30s" or "5m"`)
	}
	return window, nil
}

func (s *Server) series(w http.ResponseWriter, r *http.Request) error {
	window, err := windowIn(r)
	if err != nil {
		return err
	}
	series, err := s.options.Proxy.Series(window, r.URL.Query().Get("host"))
	if err != nil {
		return refuse(badRequest, "%v", err)
	}
	return writeJSON(w, http.StatusOK, series)
}

func (s *Server) measure(r *http.Request) (report.Stats, error) {
	window, err := windowIn(r)
	if err != nil {
		return report.Stats{}, err
	}
	stats, err := s.options.Proxy.Stats(window)
	if err != nil {
		return stats, refuse(badRequest, "%v", err)
	}
	return stats, nil
}

func (s *Server) stats(w http.ResponseWriter, r *http.Request) error {
	stats, err := s.measure(r)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, stats)
}

// streamStats sends server-sent events until the client leaves or stalls, or its token is withdrawn.
func (s *Server) streamStats(w http.ResponseWriter, r *http.Request) error {
	select {
	case s.streams <- struct{}{}:
		defer func() { <-s.streams }()
	default:
		return refuse(tooManyStreams, "%d streams are open already: close one, or poll /api/v1/stats", maxStreams)
	}
	stats, err := s.measure(r)
	if err != nil {
		return err
	}
	write(w, http.StatusOK, "text/event-stream", nil)
	tick := time.NewTicker(streamEvery)
	defer tick.Stop()
	for open := r.Method != http.MethodHead; open && sendEvent(w, stats) == nil; {
		select {
		case <-tick.C:
			stats, err = s.measure(r)
			open = err == nil && s.admit(r) == nil
		case <-r.Context().Done():
			open = false
		}
	}
	return nil
}

func sendEvent(w http.ResponseWriter, stats report.Stats) error {
	data, err := json.Marshal(stats)
	if err != nil {
		return err
	}
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(streamTimeout)); err != nil {
		return err
	}
	fmt.Fprintf(w, "data: %s\n\n", data)
	return control.Flush()
}
