package main

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
)

const (
	neighbours     = "50"
	trainingPoints = 20_000
	clusters       = 10
)

// points gives n points from Gaussian clusters. Their centres are about six
// deviations apart in any dimension, so that they overlap and votes are close.
func (b *bench) points(n, dimensions int, labeled bool) string {
	placing := rand.New(rand.NewPCG(1, 2))
	centres := make([]float64, clusters*dimensions)
	for i := range centres {
		centres[i] = placing.NormFloat64() * 6 / math.Sqrt(float64(2*dimensions))
	}
	kind := "test"
	if labeled {
		kind = "train"
	}
	return b.generated(fmt.Sprintf("%s-%dd.csv", kind, dimensions), func(w *bufio.Writer, random *rand.Rand) {
		for range n {
			cluster, line := random.IntN(clusters), w.AvailableBuffer()
			for _, centre := range centres[cluster*dimensions:][:dimensions] {
				line = append(strconv.AppendFloat(line, centre+random.NormFloat64(), 'f', 6, 64), ',')
			}
			if labeled {
				line = fmt.Appendf(line, "c%d,", cluster)
			}
			line[len(line)-1] = '\n'
			_, _ = w.Write(line)
		}
	})
}

// A pointSet is the input of one classification.
type pointSet struct{ train, test string }

func (b *bench) pointSet(tests, dimensions int) pointSet {
	return pointSet{b.points(trainingPoints, dimensions, true), b.points(b.scaled(tests), dimensions, false)}
}

func (b *bench) classify(file string, p pointSet) *entrant {
	return b.ours("knn/"+file, anyOrder, "train="+p.train, "test="+p.test, "k="+neighbours).named(file)
}

func (b *bench) scikitLearn(algorithm string, p pointSet) *entrant {
	return b.python("scikit-learn, `"+algorithm+"`", anyOrder, "neighbours.py", algorithm, neighbours, p.train, p.test)
}

func neighbours2D(b *bench) error {
	p := b.pointSet(500_000, 2)
	split, replicated := b.classify("job.toml", p), b.classify("replicated.toml", p)
	spark, scikit := b.spark(anyOrder, "knn", neighbours, p.train, p.test), b.scikitLearn("kd_tree", p)
	if err := b.race(split, replicated, spark, scikit); err != nil {
		return err
	}
	b.faster("kNN in 2 dimensions, `job.toml`", split, spark, atLeast(5))
	b.faster("kNN in 2 dimensions, `job.toml`", split, scikit, target{})
	b.faster("kNN in 2 dimensions, `replicated.toml`", replicated, scikit, atLeast(4))
	return nil
}

func neighbours64D(b *bench) error {
	p := b.pointSet(50_000, 64)
	split, replicated, scikit := b.classify("job.toml", p), b.classify("replicated.toml", p), b.scikitLearn("brute", p)
	if err := b.race(split, replicated, scikit); err != nil {
		return err
	}
	b.faster("kNN in 64 dimensions, `job.toml`", split, scikit, atLeast(1))
	b.faster("kNN in 64 dimensions, `replicated.toml`", replicated, scikit, atLeast(1))
	return nil
}
