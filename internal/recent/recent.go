// Package recent remembers the latest entries of an endless stream in bounded memory.
package recent

import (
	"maps"
	"sync"
)

// A Map keeps at least the last `budget` of cost that was put in it, and at most
// twice that. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu           sync.Mutex
	young, old   map[K]V
	cost, budget int
}

// New returns an empty map. The unit of cost is the caller's.
func New[K comparable, V any](budget int) *Map[K, V] {
	return &Map[K, V]{young: map[K]V{}, old: map[K]V{}, budget: budget}
}

// Get returns the value last put under key, if it is still remembered.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	v, ok := m.young[key]
	if !ok {
		v, ok = m.old[key]
	}
	return v, ok
}

// Put remembers value under key.
func (m *Map[K, V]) Put(key K, value V, cost int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cost >= m.budget {
		clear(m.old)
		m.young, m.old, m.cost = m.old, m.young, 0
	}
	m.young[key] = value
	m.cost += cost
}

// DeleteFunc forgets the entries for which doomed is true.
func (m *Map[K, V]) DeleteFunc(doomed func(K, V) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.old, func(key K, value V) bool {
		_, replaced := m.young[key]
		return replaced || doomed(key, value)
	})
	maps.DeleteFunc(m.young, doomed)
}

// Clear forgets everything.
func (m *Map[K, V]) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.young)
	clear(m.old)
}
