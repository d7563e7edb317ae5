package wire

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
)

// errMalformed marks what a peer must never send, as opposed to its going away.
var errMalformed = errors.New("malformed message")

// http1 is one HTTP/1.1 exchange.
type http1 struct {
	conn *Conn
	// method is the request's; an origin learns it from the head.
	method string

	body       io.Reader
	chunkedIn  bool
	chunkedOut bool
	trailersIn Fields

	sent, received *event
}

func newHTTP1(conn *Conn, method string) *http1 {
	return &http1{conn: conn, method: method, sent: newEvent(), received: newEvent()}
}

func (h *http1) writeHead(m Message, last bool) error {
	start := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n", m.Method, m.Target, m.Host)
	if m.Status != 0 {
		start = fmt.Sprintf("HTTP/1.1 %d %s\r\n", m.Status, http.StatusText(m.Status))
	}
	switch {
	case m.Fields.Has("Content-Length") || h.bodiless(m):
	case !last:
		m.Fields, h.chunkedOut = m.Fields.with("Transfer-Encoding: chunked"), true
	case m.Status != 0:
		m.Fields = m.Fields.with("Content-Length: 0")
	}
	_, err := io.WriteString(h.conn, start+fieldSection(m.Fields))
	if last {
		h.sent.set()
	}
	return err
}

func (h *http1) Write(p []byte) (int, error) {
	if !h.chunkedOut || len(p) == 0 {
		return h.conn.Write(p)
	}
	if _, err := fmt.Fprintf(h.conn, "%x\r\n%s\r\n", len(p), p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (h *http1) writeEnd(trailers Fields) error {
	defer h.sent.set()
	if !h.chunkedOut {
		return nil
	}
	_, err := io.WriteString(h.conn, "0\r\n"+fieldSection(trailers))
	return err
}

func fieldSection(fields Fields) string { return strings.Join(fields.with("\r\n"), "\r\n") }

// bodiless reports whether a reply ends with its head, whatever its fields say (RFC 9112 §6.3).
func (h *http1) bodiless(m Message) bool {
	return m.Status != 0 && (h.method == http.MethodHead || m.interim() ||
		m.Status == http.StatusNoContent || m.Status == http.StatusNotModified)
}

func (h *http1) readHead() (Message, error) {
	lines, err := h.readSection()
	if err != nil {
		return Message{}, err
	}
	if len(lines) == 0 {
		return Message{}, fmt.Errorf("%w: it starts with an empty line", errMalformed)
	}
	m := Message{Fields: lines[1:]}
	switch start := strings.SplitN(lines[0], " ", 3); {
	case len(start) < 3:
	case h.method == "":
		m.Method, m.Target, m.Version, m.Host = start[0], start[1], start[2], m.Fields.Get("Host")
		h.method = m.Method
	default:
		m.Version = start[0]
		m.Status, err = strconv.Atoi(start[1])
	}
	if err != nil || m.Version != "HTTP/1.1" && m.Version != "HTTP/1.0" {
		return m, fmt.Errorf("%w: it starts with %.200q", errMalformed, lines[0])
	}
	if h.body, err = h.frame(m); h.body == http.NoBody && !m.interim() {
		m.HeadOnly = true
		h.received.set()
	}
	return m, err
}

func (h *http1) frame(m Message) (io.Reader, error) {
	coding, length := m.Fields.Get("Transfer-Encoding"), m.Fields.Get("Content-Length")
	size, err := strconv.ParseUint(length, 10, 63)
	switch {
	case length != "" && (err != nil || coding != ""), coding != "" && coding != "chunked":
		return nil, fmt.Errorf("%w: its framing is ambiguous: %q", errMalformed, m.Fields)
	case h.bodiless(m), length == "0", m.Status == 0 && coding == "" && length == "":
		return http.NoBody, nil
	case coding != "":
		h.chunkedIn = true
		return httputil.NewChunkedReader(h.conn.reader), nil
	case length != "":
		return &io.LimitedReader{R: h.conn.reader, N: int64(size)}, nil
	}
	return h.conn.reader, nil
}

// readSection returns the lines before the next empty one.
func (h *http1) readSection() (Fields, error) {
	var lines Fields
	for {
		line, err := h.conn.buffered().ReadString('\n')
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, err
		}
		line = strings.TrimSuffix(line, "\r\n")
		if strings.ContainsAny(line, "\r\n\x00") {
			return nil, fmt.Errorf("%w: the line %.200q", errMalformed, line)
		}
		if line == "" {
			return lines, nil
		}
		lines = append(lines, line)
	}
}

func (h *http1) Read(p []byte) (int, error) {
	h.conn.buffered()
	n, err := h.body.Read(p)
	limited, isLimited := h.body.(*io.LimitedReader)
	switch {
	case isLimited && limited.N == 0:
	case !errors.Is(err, io.EOF):
		return n, err
	case isLimited:
		return n, io.ErrUnexpectedEOF
	case h.chunkedIn:
		if h.trailersIn, err = h.readSection(); err != nil {
			return n, err
		}
	}
	h.body, h.chunkedIn = http.NoBody, false
	h.received.set()
	return n, io.EOF
}

func (h *http1) trailers() Fields  { return h.trailersIn }
func (h *http1) abort()            { h.conn.Hangup() }
func (h *http1) awaitAbort() error { return h.conn.awaitClose() }

// event is something that happens once.
type event struct {
	done chan struct{}
	set  func()
}

func newEvent() *event {
	done := make(chan struct{})
	return &event{done: done, set: sync.OnceFunc(func() { close(done) })}
}
