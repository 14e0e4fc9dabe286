//go:build !cgo

package mpi

func linkedVersion() string { return "" }

func initialize() (library, error) { return nil, errNoMPI }
