package http2

import (
	"cmp"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// worker is a goroutine that serves a connection's requests. It is the exchange's client, and its request's body.
type worker struct {
	stream

	conn      *ServerConn
	dismissed bool

	// These belong to the current request.
	refusal   *exchange.Error
	expecting bool // the client waits for a 100 that it has not got
	replying  bool // the exchange's response is the one to send
}

func (w *worker) begin(id uint32, ex *exchange.Exchange, declared int64, ended bool, refusal *exchange.Error) {
	w.ex, w.in, w.refusal = ex, newInbound(declared, defaultWindow, ended), refusal
	w.expecting, w.replying = false, false
	if ex.Client = w; !ended && ex.Request.Length != 0 {
		ex.Request.Body = w
		w.expecting = ex.Request.Header.HasKind(exchange.Expect) && ex.Request.Header.HasElement("Expect", "100-continue")
	}
	w.open(id)
	w.changed.Signal()
}

func (w *worker) work() {
	for ex := w.await(); ex != nil; ex = w.await() {
		w.serve(ex)
		w.end()
		ex.Recycle()
	}
}

// await returns nil once the worker is no longer needed.
func (w *worker) await() *exchange.Exchange {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	for w.ex == nil && !w.dismissed {
		w.changed.Wait()
	}
	if w.dismissed {
		w.stopTimer()
	}
	return w.ex
}

func (w *worker) serve(ex *exchange.Exchange) {
	defer wire.Recover(w.conn.log)
	defer func() {
		w.StopUpload()
		ex.Release()
		w.conn.server.Finished(ex)
	}()
	switch cause := ex.Err(); {
	case cause != nil: // a stream that is reset at once costs no upstream anything
		ex.Record.Host, ex.Record.Target = ex.Request.Host, ex.Request.Target
		ex.Fail(cause)
	case w.refusal != nil:
		ex.Fail(w.refusal)
	default:
		ex.Run(w.conn.server)
	}
	if ex.Failure == exchange.ErrClientGone {
		return
	}
	if err := w.reply(ex); err != nil {
		ex.Record.Broken = cmp.Or(ex.Err(), err)
		w.cut()
	}
}

// cut resets a stream whose reply has failed, before the wait for its resources.
func (w *worker) cut() {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	w.close()
}

// close tells the client of an end that it cannot know of.
func (w *worker) close() {
	switch {
	case !w.isOpen():
	case w.sentEnd:
		w.conn.reset(w.id, http2.ErrCodeNo) // RFC 9113 §8.1
	default:
		w.conn.reset(w.id, http2.ErrCodeInternal)
	}
	w.fail(exchange.ErrUploadStopped)
	w.conn.flush()
}

func (w *worker) end() {
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.close(); w.sentEnd && w.refusal == nil {
		c.resets.earn(1)
	}
	if c.working == 1 {
		c.lastUsed = time.Now()
	}
	w.recycle()
	if w.dismissed = c.restTimer == nil || c.stage == ended; !w.dismissed {
		c.spare = append(c.spare, w)
	}
}

// reply sends the response. While the upload is open, the stream ends only after the
// exchange's resources are released, as an upstream that has answered early may still want it.
func (w *worker) reply(ex *exchange.Exchange) error {
	w.replying = true
	response := &ex.Response
	hasBody := response.Body != nil && exchange.HasContent(ex.Request.Method, response.Status)
	for last := !hasBody; !last; {
		ready := response.Body.Ready()
		if !ready {
			w.Flush()
		}
		piece, isLast, err := pull(&response.Message, ex.Record.Sent)
		if err != nil {
			w.Flush() // what did arrive goes out before the reset
			return err
		}
		if last = isLast; !ready {
			ex.Progress.Touch()
		}
		if err := w.sendPiece(piece, last); err != nil {
			return err
		}
	}
	if w.awaitsContinue() {
		w.StopUpload()
	}
	ex.Release()

	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	if !hasBody {
		response.Trailer.Reset()
	}
	// A reply without a body is one frame, as gRPC's trailers-only reply must be.
	if err := w.sendHead(!hasBody); err != nil {
		return err
	}
	return w.sendEnd(&response.Trailer)
}

func (w *worker) sendPiece(piece []byte, last bool) error {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	if err := w.sendHead(false); err != nil {
		return err
	}
	n, err := w.sendData(piece, last && w.in.ended && len(w.ex.Response.Trailer.Fields) == 0)
	w.ex.Record.Sent += int64(n)
	return err
}

// sendHead does nothing the second time.
func (w *worker) sendHead(last bool) error {
	if w.status != 0 {
		return nil
	}
	response, length := &w.ex.Response, int64(exchange.NoLength)
	if w.status = response.Status; exchange.HasLength(w.status) {
		length = response.Length
	}
	return w.sendStatus(w.status, &response.Header, length, last)
}

func (w *worker) sendStatus(status int, header *exchange.Header, length int64, last bool) error {
	if err := w.awaitRoomForHead(); err != nil {
		return err
	}
	out := &w.conn.out
	start := out.beginHeaders(w.id)
	out.addField(0, []byte(":status"), strconv.AppendInt(make([]byte, 0, 3), int64(status), 10))
	out.addFields(2, header)
	out.addLength(1, length)
	out.endHeaders(start, w.id, last)
	w.sent(last)
	return nil
}

// Flush implements [exchange.Client]. A resource may also call it while a handler drops a response.
func (w *worker) Flush() {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	if w.replying && w.sendHead(false) != nil {
		w.changed.Broadcast() // the upload has failed with it
	}
	w.conn.flush()
}

// Inform implements [exchange.Client].
func (w *worker) Inform(status int, header *exchange.Header) error {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	if status == http.StatusContinue {
		if !w.expecting {
			return nil
		}
		w.expecting = false
	}
	if w.sendStatus(status, header, exchange.NoLength, false) != nil {
		return exchange.ErrClientGone
	}
	w.conn.flush()
	return nil
}

func (w *worker) awaitsContinue() bool {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	return w.expecting && w.in.received == 0
}

// Next implements [exchange.Body]. Its errors say what the client did wrong.
func (w *worker) Next() ([]byte, error) {
	piece, err := w.next(&w.ex.Request.Message)
	if w.ex.Record.Received += int64(len(piece)); err == os.ErrDeadlineExceeded { //nolint:errorlint // it is never wrapped
		err = exchange.ErrUploadStalled
	}
	return piece, err
}

// StopUpload implements [exchange.Client].
func (w *worker) StopUpload() {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	w.in.stopped = true
	w.changed.Broadcast()
}
