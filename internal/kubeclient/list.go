package kubeclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// An API server starts a protobuf reply with this, and a runtime.Unknown follows.
const protobufMagic = "k8s\x00"

// The numbers of fields: the payload of a runtime.Unknown, and the two parts of every list.
const (
	payloadField  = 2
	metadataField = 1
	itemField     = 2
)

// message is an object that can be read from protobuf, as all built-in kinds can.
type message interface {
	Object
	Unmarshal(data []byte) error
}

// List asks once for the objects of a query. Strip removes in place what the caller never reads.
func List(ctx context.Context, query Query, strip func(runtime.Object)) ([]Object, error) {
	f := &feed{Query: query, strip: strip}
	list, err := f.listOnce(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", f, err)
	}
	objects := make([]Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = item.(Object)
	}
	return objects, nil
}

// readList strips each item as it arrives. client-go would hold the whole list three times
// over before any is stripped, and a server that answers from its cache ignores page sizes.
func readList(body io.Reader, kind Object, strip func(runtime.Object)) (*internalversion.List, error) {
	list, in := &internalversion.List{}, bufio.NewReader(body)
	add := func(decode func(item Object) error) error {
		item := kind.DeepCopyObject().(Object)
		if err := decode(item); err != nil {
			return err
		}
		strip(item)
		list.Items = append(list.Items, item)
		return nil
	}
	_, readable := kind.(message)
	if magic, _ := in.Peek(len(protobufMagic)); string(magic) != protobufMagic || !readable {
		return list, readJSONList(in, &list.ListMeta, add)
	}
	_, _ = in.Discard(len(protobufMagic)) // it is buffered
	return list, readProtobufList(in, &list.ListMeta, add)
}

// addItem decodes an item into a new object, and keeps that.
type addItem func(decode func(item Object) error) error

// readJSONList serves custom resources, and servers that speak no protobuf.
func readJSONList(in io.Reader, metadata *metav1.ListMeta, add addItem) error {
	var list struct {
		Metadata *metav1.ListMeta  `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.NewDecoder(in).Decode(&list); err != nil {
		return err
	}
	if list.Metadata == nil {
		return errNoList
	}
	*metadata = *list.Metadata
	for _, data := range list.Items {
		if err := add(func(item Object) error { return json.Unmarshal(data, item) }); err != nil {
			return err
		}
	}
	return nil
}

// errNoList keeps a reply of another sort from passing as a list of nothing, which would remove every route.
var errNoList = errors.New("the reply holds no list")

func readProtobufList(in *bufio.Reader, metadata *metav1.ListMeta, add addItem) error {
	var data bytes.Buffer
	missing := errNoList
	readPart := func(number uint64, content io.Reader) error {
		data.Reset()
		if _, err := data.ReadFrom(content); err != nil {
			return err
		}
		switch number {
		case metadataField:
			missing = nil
			return metadata.Unmarshal(data.Bytes())
		case itemField:
			return add(func(item Object) error { return item.(message).Unmarshal(data.Bytes()) })
		}
		return nil
	}
	payloads := 0
	err := eachField(in, func(number uint64, content io.Reader) error {
		if number != payloadField {
			return nil
		}
		if payloads++; payloads > 1 { // the last would count, but the items of the first are already kept
			return errors.New("the reply holds two lists")
		}
		return eachField(bufio.NewReader(content), readPart)
	})
	if err != nil {
		return err
	}
	return missing
}

// eachField visits the length-delimited fields of a protobuf message, and fails if one is cut short.
// Lists and their envelope have no others.
func eachField(in *bufio.Reader, visit func(number uint64, content io.Reader) error) error {
	const typeBits, lengthDelimited = 3, 2
	for {
		tag, err := binary.ReadUvarint(in)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case tag%(1<<typeBits) != lengthDelimited:
			return fmt.Errorf("field %d of the list has an unknown encoding", tag>>typeBits)
		}
		length, err := binary.ReadUvarint(in)
		if err != nil {
			return err
		}
		content := &io.LimitedReader{R: in, N: int64(length)}
		if err := visit(tag>>typeBits, content); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
		if content.N != 0 {
			return io.ErrUnexpectedEOF
		}
	}
}
