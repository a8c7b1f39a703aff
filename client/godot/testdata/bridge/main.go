// Bridge gives the Godot driver a standard input and output, which Godot 3 cannot read, through a
// loopback socket. Its arguments are the driver's command. A script error makes it fail.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

func main() {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	godot := exec.Command(os.Args[1], os.Args[2:]...)
	godot.Env = append(os.Environ(), "LANG=en_US", fmt.Sprint("DRIVER_PORT=", listener.Addr().(*net.TCPAddr).Port))
	godot.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	printed, err := godot.StderrPipe()
	if err == nil {
		err = godot.Start()
	}
	if err != nil {
		log.Fatal(err)
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if conn, err := listener.Accept(); err == nil {
			go io.Copy(conn, io.MultiReader(os.Stdin, strings.NewReader("\nexit\n")))
			io.Copy(os.Stdout, conn)
		}
	}()
	failed := false
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		failed = failed || strings.Contains(lines.Text(), "SCRIPT ERROR")
		fmt.Fprintln(os.Stderr, lines.Text())
	}
	listener.Close()
	<-answered
	if err := godot.Wait(); err != nil || failed {
		log.Fatal("the Godot driver failed: ", err)
	}
}
