package kubeclient

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FuzzProtobufList holds that a list which is accepted has what the generated decoders find in it.
func FuzzProtobufList(f *testing.F) {
	list := listOf(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string][]byte{"k": {1}}}, &corev1.Secret{})
	payload, err := list.Marshal()
	require.NoError(f, err)
	seed, err := (&runtime.Unknown{Raw: payload}).Marshal()
	require.NoError(f, err)
	f.Add(seed)
	f.Add(append(bytes.Clone(seed), seed...))
	f.Fuzz(func(t *testing.T, data []byte) {
		ours, err := readList(bytes.NewReader(append([]byte(protobufMagic), data...)), &corev1.Secret{}, func(runtime.Object) {})
		var envelope runtime.Unknown
		var theirs corev1.SecretList
		// They also check the parts of the envelope that Sluice has no use for.
		if err != nil || envelope.Unmarshal(data) != nil || theirs.Unmarshal(envelope.Raw) != nil {
			return
		}
		require.Equal(t, theirs.ListMeta, ours.ListMeta)
		require.Len(t, ours.Items, len(theirs.Items))
		for i, item := range ours.Items {
			require.Equal(t, &theirs.Items[i], item)
		}
	})
}
