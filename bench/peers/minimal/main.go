// Command minimal is the least that a hook in Go can do: write stdin to the
// socket that its argument names, and wait for a byte.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: os.Args[1]})
	if err == nil {
		_, err = io.Copy(conn, os.Stdin)
	}
	if err == nil {
		err = conn.CloseWrite()
	}
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		log.Fatal(err)
	}
}
