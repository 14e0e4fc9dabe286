package sorter

import "math"

// A player is a reader's place in the tournament.
type player struct {
	chunk  uint64 // of its key, turned round for a reverse order
	reader int
}

// ended is above every chunk, also when those are turned round.
const ended = math.MaxUint64

// A tournament is a tree of losers: each node holds the player that lost there,
// so replacing the winner takes one comparison on each level.
type tournament struct {
	readers []reader
	losers  []player // node i has the children 2i and 2i+1; readers follow the nodes
	reverse bool
}

// merge visits the rows of sorted readers in order.
func merge(readers []reader, reverse bool, visit visitor) error {
	t := tournament{readers, make([]player, len(readers)), reverse}
	winner, err := t.build(1)
	for err == nil && winner.chunk != ended {
		if err = visit(readers[winner.reader].data); err != nil {
			break
		}
		winner, err = t.advance(winner.reader)
		for node := (winner.reader + len(readers)) / 2; node > 0; node /= 2 {
			other := t.losers[node]
			wins := other.chunk < winner.chunk
			if other.chunk == winner.chunk {
				wins = t.winsTie(other, winner)
			}
			if wins {
				winner, other = other, winner
			}
			t.losers[node] = other
		}
	}
	return err
}

// build plays the first round below a node, and returns its winner.
func (t *tournament) build(node int) (player, error) {
	if node >= len(t.readers) {
		return t.advance(node - len(t.readers))
	}
	a, err := t.build(2 * node)
	if err != nil {
		return a, err
	}
	b, err := t.build(2*node + 1)
	if b.chunk < a.chunk || b.chunk == a.chunk && t.winsTie(b, a) {
		a, b = b, a
	}
	t.losers[node] = b
	return a, err
}

func (t *tournament) advance(i int) (player, error) {
	r := &t.readers[i]
	err := r.next()
	switch {
	case r.data == nil:
		return player{ended, i}, err
	case t.reverse:
		return player{ended - 1 - chunk(r.row.key), i}, err
	}
	return player{chunk(r.row.key), i}, err
}

func (t *tournament) winsTie(a, b player) bool {
	if a.chunk == ended {
		return false
	}
	if t.reverse {
		a, b = b, a
	}
	return compareRows(&t.readers[a.reader].row, &t.readers[b.reader].row) < 0
}
