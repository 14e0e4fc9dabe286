package tcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// In the handshake each side proves that it has the job's token, which itself
// is never sent:
//
//	sender:    magic, its rank, the rank that it wants, a nonce
//	deliverer: a nonce, its proof
//	sender:    its proof
//	deliverer: welcome
//
// A proof is an HMAC of the role, the first message and the second nonce.
const (
	magic    = "WSHDTCP1"
	nonceLen = 16
	helloLen = len(magic) + 4 + 4 + nonceLen
	welcome  = 'W'
)

var (
	le          = binary.LittleEndian
	errStranger = errors.New("something else answers there")
)

func proof(token []byte, role string, hello, nonce []byte) []byte {
	mac := hmac.New(sha256.New, token)
	mac.Write(slices.Concat([]byte(role), hello, nonce))
	return mac.Sum(nil)
}

func newNonce() []byte {
	nonce := make([]byte, nonceLen)
	_, _ = rand.Read(nonce) // it never fails
	return nonce
}

// ask writes a message, and reads an answer of n bytes.
func ask(conn io.ReadWriter, message []byte, n int) ([]byte, error) {
	if _, err := conn.Write(message); err != nil {
		return nil, err
	}
	answer := make([]byte, n)
	_, err := io.ReadFull(conn, answer)
	return answer, err
}

// introduce is the sender's side of the handshake.
func introduce(conn io.ReadWriter, token []byte, from, to int) error {
	hello := append(le.AppendUint32(le.AppendUint32([]byte(magic), uint32(from)), uint32(to)), newNonce()...)
	answer, err := ask(conn, hello, nonceLen+sha256.Size)
	if err != nil {
		return err
	}
	nonce := answer[:nonceLen]
	if !hmac.Equal(answer[nonceLen:], proof(token, "deliverer", hello, nonce)) {
		return errStranger
	}
	if answer, err = ask(conn, proof(token, "sender", hello, nonce), 1); err == nil && answer[0] != welcome {
		return errStranger
	}
	return err
}

// identify is the deliverer's side, up to the welcome. It returns the sender's rank.
func identify(conn io.ReadWriter, token []byte, rank, ranks int) (int, error) {
	hello := make([]byte, helloLen)
	if _, err := io.ReadFull(conn, hello); err != nil {
		return 0, err
	}
	from, to := le.Uint32(hello[len(magic):]), le.Uint32(hello[len(magic)+4:])
	if string(hello[:len(magic)]) != magic || to != uint32(rank) || from >= uint32(ranks) || from == to {
		return 0, errStranger
	}
	nonce := newNonce()
	answer, err := ask(conn, append(nonce, proof(token, "deliverer", hello, nonce)...), sha256.Size)
	if err != nil {
		return 0, err
	}
	if !hmac.Equal(answer, proof(token, "sender", hello, nonce)) {
		return 0, errStranger
	}
	return int(from), nil
}
