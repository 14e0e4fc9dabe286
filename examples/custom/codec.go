package main

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/watershed-hpc/watershed/streams"
)

type checksum struct{}

func newChecksum(struct{}) (streams.Codec, error) { return checksum{}, nil }

func (checksum) Encode(dst, frame []byte) ([]byte, error) {
	return binary.BigEndian.AppendUint32(append(dst, frame...), crc32.ChecksumIEEE(frame)), nil
}

func (checksum) Decode(frame, encoded []byte) error {
	n := len(frame)
	if len(encoded) != n+4 || binary.BigEndian.Uint32(encoded[n:]) != crc32.ChecksumIEEE(encoded[:n]) {
		return errors.New("a frame was damaged on its way")
	}
	copy(frame, encoded)
	return nil
}
