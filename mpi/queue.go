package mpi

import "sync"

// A queue is first in, first out, and reuses its memory.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

func (q *queue[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) first() T { return q.items[q.head] }

func (q *queue[T]) pop() T {
	var item T
	item, q.items[q.head] = q.items[q.head], item
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return item
}

// A mailbox holds messages for a reader, without ever making the pump wait.
type mailbox struct {
	mu       sync.Mutex
	changed  sync.Cond
	messages queue[message]
	err      error
}

func newMailbox() *mailbox {
	m := &mailbox{}
	m.changed.L = &m.mu
	return m
}

func (m *mailbox) put(msg message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.messages.push(msg)
	m.changed.Signal()
}

func (m *mailbox) take() (message, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.err == nil && m.messages.len() == 0 {
		m.changed.Wait()
	}
	if m.err != nil {
		return message{}, m.err
	}
	return m.messages.pop(), nil
}

func (m *mailbox) shut(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
	m.changed.Broadcast()
}
