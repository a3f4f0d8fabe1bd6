// Command bare is the least that a durable collector can do. It reads each
// connection to its end, appends the bytes to a file with group commit, and
// answers with one byte. Its arguments are the socket and the file.
package main

import (
	"bytes"
	"log"
	"net"
	"os"
	"syscall"
)

type request struct {
	data []byte
	conn net.Conn
}

func main() {
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	file, err := os.Create(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	requests := make(chan request, 256)
	go commit(file, requests)
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			data := bytes.NewBuffer(make([]byte, 0, 4096))
			_, _ = data.ReadFrom(conn)
			requests <- request{data.Bytes(), conn}
		}()
	}
}

func commit(file *os.File, requests chan request) {
	var data []byte
	var waiting []net.Conn
	for r := range requests {
		if data, waiting = append(data, r.data...), append(waiting, r.conn); len(requests) > 0 {
			continue
		}
		if _, err := file.Write(data); err != nil || syscall.Fdatasync(int(file.Fd())) != nil {
			log.Fatal("the write failed")
		}
		for _, conn := range waiting {
			_, _ = conn.Write([]byte{'K'})
			conn.Close()
		}
		data, waiting = data[:0], waiting[:0]
	}
}
