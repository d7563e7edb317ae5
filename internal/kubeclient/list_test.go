package kubeclient

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// secret has an annotation for [dropAnnotations], longer than a reader's buffer.
func secret(name, value string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: "1", Annotations: map[string]string{"bulk": strings.Repeat("x", 5000)}},
		Data:       map[string][]byte{"key": []byte(value)},
	}
}

func dropAnnotations(object runtime.Object) { object.(Object).SetAnnotations(nil) }

func stripped(s *corev1.Secret) Object {
	dropAnnotations(s)
	return s
}

func listOf(secrets ...*corev1.Secret) *corev1.SecretList {
	list := &corev1.SecretList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}, ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	for _, s := range secrets {
		list.Items = append(list.Items, *s)
	}
	return list
}

// encodings has a list as each of the API server's own encoders writes it.
func encodings(t *testing.T, list *corev1.SecretList) map[string][]byte {
	whole, wholeErr := runtime.Encode(protobuf.NewSerializer(nil, nil), list)
	require.NoError(t, wholeErr)
	streamed, err := runtime.Encode(protobuf.NewSerializerWithOptions(nil, nil, protobuf.SerializerOptions{StreamingCollectionsEncoding: true}), list)
	require.NoError(t, err)
	text, err := json.Marshal(list)
	require.NoError(t, err)
	return map[string][]byte{"protobuf": whole, "streamed protobuf": streamed, "JSON": text}
}

func TestListsAreReadInEveryEncoding(t *testing.T) {
	page := listOf(secret("a", "first"), secret("b", "other"))
	page.Continue = "next"
	for name, data := range encodings(t, page) {
		list, err := readList(bytes.NewReader(data), &corev1.Secret{}, dropAnnotations)
		require.NoError(t, err, name)
		assert.Equal(t, page.ListMeta, list.ListMeta, name)
		assert.Equal(t, []runtime.Object{stripped(secret("a", "first")), stripped(secret("b", "other"))}, list.Items, name)
	}
	for name, data := range encodings(t, listOf()) {
		list, err := readList(bytes.NewReader(data), &corev1.Secret{}, dropAnnotations)
		require.NoError(t, err, name)
		assert.Empty(t, list.Items, name)
	}
}

func TestItemsAreStrippedBeforeTheRestIsRead(t *testing.T) {
	body := bytes.NewReader(encodings(t, listOf(secret("a", ""), secret("b", ""), secret("c", ""), secret("d", "")))["protobuf"])
	var unread []int
	_, err := readList(body, &corev1.Secret{}, func(runtime.Object) { unread = append(unread, body.Len()) })
	require.NoError(t, err)
	assert.Greater(t, unread[0], 5000)
}

// The objects that it lacked would count as deleted.
func TestAPartOfAListIsNeverTakenForAllOfIt(t *testing.T) {
	whole := listOf(secret("a", "first"), secret("b", "other"))
	for i := range whole.Items {
		dropAnnotations(&whole.Items[i])
	}
	for name, data := range encodings(t, whole) {
		for cut := range data {
			if list, err := readList(bytes.NewReader(data[:cut]), &corev1.Secret{}, dropAnnotations); err == nil {
				assert.Equal(t, []runtime.Object{&whole.Items[0], &whole.Items[1]}, list.Items, "%s, cut at %d", name, cut)
			}
		}
	}
	for _, other := range []string{"{}", "null", "<html>", protobufMagic + "\x08\x01", protobufMagic + "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		_, err := readList(strings.NewReader(other), &corev1.Secret{}, dropAnnotations)
		assert.Error(t, err, "%q", other)
	}
}
