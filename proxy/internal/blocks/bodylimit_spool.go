package blocks

import (
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var errSpoolFull = cannotSpool(errors.New("the budget buffer_disk is spent"))

func cannotSpool(cause error) error {
	return &exchange.Error{
		Status:  http.StatusServiceUnavailable,
		Type:    "proxy_internal_error",
		Message: "there is no room for the request's body",
		Cause:   cause,
	}
}

// bufferBody reads the request's body to its end, and puts the copy in its place.
func bufferBody(ex *exchange.Exchange, budgets *Budgets) error {
	request := &ex.Request
	s := &spool{budgets: budgets}
	ex.Hold(s)
	size := wire.LargeBuffer
	if request.Length != exchange.NoLength && request.Length <= wire.SmallBuffer {
		size = wire.SmallBuffer
	}
	if budgets.bufferMemory.Take(int64(size)) {
		s.buf, s.memory = wire.GetBuffer(size), int64(size)
	}
	// The disk is drawn on as bytes arrive, so that a declared length alone takes nothing from others.
	if used, limit := budgets.bufferDisk.Usage(); request.Length > max(s.memory, limit-used) {
		return errSpoolFull
	}
	if err := ex.Continue(); err != nil {
		return err
	}
	if err := s.fill(request.Body); err != nil {
		return err
	}
	request.Body = s
	// HTTP/1.1 carries trailers only on a body without a length.
	if len(request.Trailer.Fields) > 0 {
		request.Length = exchange.NoLength
		return nil
	}
	request.Header.Delete("Trailer")
	if request.Length = s.disk + int64(len(s.buf)); request.Length == 0 {
		request.Body = nil
	}
	return nil
}

// spool is a whole body: in buf if it fits, and otherwise in file, by way of buf.
type spool struct {
	budgets      *Budgets
	memory, disk int64 // taken from the budgets
	buf          []byte
	file         *os.File
	read         int64
}

func (s *spool) fill(src exchange.Body) error {
	for {
		piece, readErr := src.Next()
		if readErr != nil && readErr != io.EOF { //nolint:errorlint // the contract of a body
			return readErr
		}
		if err := s.write(piece); err != nil {
			return err
		}
		switch {
		case readErr == nil:
		case s.file == nil:
			return nil
		default:
			return s.flush()
		}
	}
}

func (s *spool) write(piece []byte) error {
	if len(s.buf)+len(piece) > cap(s.buf) {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if len(piece) > cap(s.buf) {
		return s.spill(piece)
	}
	s.buf = append(s.buf, piece...)
	return nil
}

func (s *spool) flush() error {
	pending := s.buf
	s.buf = s.buf[:0]
	return s.spill(pending)
}

func (s *spool) spill(p []byte) (err error) {
	if len(p) == 0 {
		return nil
	}
	if !s.budgets.bufferDisk.Take(int64(len(p))) {
		return errSpoolFull
	}
	s.disk += int64(len(p))
	if s.file == nil {
		// A file without a name cannot outlive the process.
		if s.file, err = os.CreateTemp("", "sluice-body-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.Write(p)
	}
	if err != nil {
		return cannotSpool(err)
	}
	return nil
}

// Ready implements [exchange.Body].
func (s *spool) Ready() bool { return true }

// Next implements [exchange.Body].
func (s *spool) Next() ([]byte, error) {
	if s.file == nil {
		piece := s.buf
		s.buf = s.buf[:0]
		return piece, io.EOF
	}
	if s.buf == nil {
		s.buf = wire.GetBuffer(wire.SmallBuffer)
	}
	piece := s.buf[:min(int64(cap(s.buf)), s.disk-s.read)]
	if _, err := s.file.ReadAt(piece, s.read); err != nil {
		return nil, cannotSpool(err)
	}
	if s.read += int64(len(piece)); s.read == s.disk {
		return piece, io.EOF
	}
	return piece, nil
}

// Release implements [exchange.Resource].
func (s *spool) Release() {
	if s.file != nil {
		s.file.Close()
	}
	wire.PutBuffer(s.buf)
	s.budgets.bufferMemory.Give(s.memory)
	s.budgets.bufferDisk.Give(s.disk)
}
