package kubeclient

import (
	"reflect"

	"k8s.io/client-go/tools/cache"
)

// shelf holds the objects of one query, and is the store of its reflector. An informer would put
// two queues in between, and after a new list hold a second copy of all that the caller has taken.
type shelf struct {
	mirror *Mirror
	feed   *feed
	// objects is nil until the first list. The mirror's lock guards it.
	objects map[cache.ObjectName]Object
}

var _ cache.TransformingStore = (*shelf)(nil)

// Transformer strips the objects of a list that arrives as a watch.
func (s *shelf) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.stripped(item), nil }
}

func (s *shelf) stripped(item any) Object {
	object := item.(Object)
	s.feed.strip(object)
	return object
}

func (s *shelf) Add(item any) error { return s.Update(item) }

func (s *shelf) Update(item any) error {
	object := s.stripped(item)
	return s.change(func() {
		s.objects[cache.MetaObjectToName(object)] = object
		s.touch(object)
	})
}

func (s *shelf) Delete(item any) error {
	object := s.stripped(item)
	return s.change(func() {
		delete(s.objects, cache.MetaObjectToName(object))
		s.touch(object)
	})
}

// Replace takes a list, which has been stripped, and reports only what differs from the last state.
func (s *shelf) Replace(items []any, _ string) error {
	return s.change(func() {
		unlisted := s.objects
		s.objects = make(map[cache.ObjectName]Object, len(items))
		for _, item := range items {
			object := item.(Object)
			name := cache.MetaObjectToName(object)
			// Resource versions would not do: a restored cluster gives them out again.
			if known := unlisted[name]; reflect.DeepEqual(known, object) {
				object = known
			} else {
				s.touch(object)
			}
			s.objects[name] = object
			delete(unlisted, name)
		}
		for _, object := range unlisted {
			s.touch(object)
		}
	})
}

func (*shelf) Resync() error { return nil }

func (s *shelf) change(edit func()) error {
	s.mirror.mu.Lock()
	defer s.mirror.mu.Unlock()
	edit()
	s.mirror.notify()
	return nil
}

func (s *shelf) touch(object Object) {
	s.mirror.touched[objectKey{s.feed.Resource, cache.MetaObjectToName(object)}] = object
}
