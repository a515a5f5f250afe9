package testnet_test

import (
	"fmt"
	"log"
	"net"
	"time"

	"github.com/seqcast/seqcast/testnet"
)

// A program drops one chosen datagram between two hosts. A test would call
// Main and New in place of Isolate and Run.
func Example() {
	if err := testnet.Isolate(); err != nil {
		log.Fatal(err)
	}
	err := testnet.Run(testnet.Config{Wire: true}, func(lan *testnet.Network) error {
		a, b := lan.Host("a"), lan.Host("b")
		b.Drop(func(d testnet.Datagram) bool { return string(d.Payload) == "hello" })

		to := &net.UDPAddr{IP: b.Addr().AsSlice(), Port: 4000}
		var rx, tx *net.UDPConn
		if err := b.Do(func() (err error) { rx, err = net.ListenUDP("udp4", to); return err }); err != nil {
			return err
		}
		defer rx.Close()
		if err := a.Do(func() (err error) { tx, err = net.DialUDP("udp4", nil, to); return err }); err != nil {
			return err
		}
		defer tx.Close()

		for _, word := range []string{"hello", "world"} {
			if _, err := tx.Write([]byte(word)); err != nil {
				return err
			}
		}
		if err := rx.SetReadDeadline(time.Now().Add(10 * time.Second)); err != nil {
			return err
		}
		buf := make([]byte, 16)
		n, err := rx.Read(buf)
		fmt.Printf("%s got %q\n", b.Name(), buf[:n])
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
