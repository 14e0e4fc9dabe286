package knn

// groupLen is the number of test points that a kernel takes at once.
const groupLen = 8

// A kernel scores a tile of training points against a group of test points.
// The tile has rows of blockLen numbers, and the group one row fewer, of
// groupLen. The score of test point j and training point i is
//
//	tile[0][i] + Σ tile[d+1][i]·group[d][j]
//
// with or without fused multiply-adds.
type kernel func(tile, group []float32, limits *[groupLen]float32, result *tileResult)

type tileResult struct {
	scores [groupLen][blockLen]float32
	masks  [groupLen]uint32 // bit i of masks[j] says that scores[j][i] <= limits[j]
}

type kernelChoice struct {
	name string
	run  kernel
	// handicap is how many more dimensions a tree can take on against this
	// kernel than against the fastest.
	handicap int
}

// kernels lists those that this processor can run, fastest first.
var kernels = append(vectorKernels(), kernelChoice{"portable", scorePortable, 9})

func scorePortable(tile, group []float32, limits *[groupLen]float32, result *tileResult) {
	result.masks = [groupLen]uint32{}
	for i, bias := range tile[:blockLen] {
		// Variables stay in registers, as an array would not.
		s0, s1, s2, s3, s4, s5, s6, s7 := bias, bias, bias, bias, bias, bias, bias, bias
		for at, rest := blockLen+i, group; len(rest) >= groupLen; at, rest = at+blockLen, rest[groupLen:] {
			x := tile[at]
			s0, s1, s2, s3 = s0+x*rest[0], s1+x*rest[1], s2+x*rest[2], s3+x*rest[3]
			s4, s5, s6, s7 = s4+x*rest[4], s5+x*rest[5], s6+x*rest[6], s7+x*rest[7]
		}
		for j, score := range [groupLen]float32{s0, s1, s2, s3, s4, s5, s6, s7} {
			result.scores[j][i] = score
			result.masks[j] |= uint32(one(score <= limits[j])) << i
		}
	}
}
