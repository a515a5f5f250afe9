//go:build zeromq

package endpoint

/*
#cgo pkg-config: libzmq
#include <errno.h>
#include <stdlib.h>
#include <zmq.h>

// The loops are in C so that ZeroMQ does not pay for a cgo call a message.

static int send_all(void *socket, const char *data, int size, int count) {
	for (int i = 0; i < count;) {
		if (zmq_send(socket, data + i * size, size, 0) >= 0) i++;
		else if (errno != EINTR) return -1;
	}
	return 0;
}

// Waits for one message, then takes those that are ready.
static int receive_some(void *socket, char *data, int size, int most) {
	int count = 0;
	while (count < most) {
		int n = zmq_recv(socket, data + count * size, size, count ? ZMQ_DONTWAIT : 0);
		if (n == size) count++;
		else if (n >= 0) { errno = EMSGSIZE; return -1; }
		else if (errno == EAGAIN) break;
		else if (errno != EINTR) return -1;
	}
	return count;
}
*/
import "C"

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"
)

// HaveZeroMQ says whether ZeroMQ is built in.
const HaveZeroMQ = true

func zeroMQSettings() string {
	var major, minor, patch C.int
	C.zmq_version(&major, &minor, &patch)
	return fmt.Sprintf("libzmq %d.%d.%d over epgm, with ZMQ_RATE 10 Gbit/s, 4 MiB buffers and a recovery interval of 200 ms. "+
		"For throughput, XPUB_NODROP with a send high-water mark of 10,000, and C loops of 64 messages; for latency, no mark. "+
		"No receive high-water mark.", major, minor, patch)
}

type zeroMQ struct {
	Spec
	context unsafe.Pointer
	batch   int
}

func openZeroMQ(s Spec) (contestant, error) {
	name := C.CString("pgm")
	defer C.free(unsafe.Pointer(name))
	if C.zmq_has(name) == 0 {
		return nil, errors.New("this libzmq was built without PGM; use Debian's libzmq3-dev")
	}
	z := &zeroMQ{Spec: s, context: C.zmq_ctx_new(), batch: 1}
	if s.Bulk {
		z.batch = 64
	}
	return z, nil
}

func (z *zeroMQ) socket(kind C.int, c channel, options map[C.int]C.int) (unsafe.Pointer, error) {
	socket, err := C.zmq_socket(z.context, kind)
	if socket == nil {
		return nil, fmt.Errorf("zmq_socket: %w", err)
	}
	options[C.ZMQ_RATE], options[C.ZMQ_RECOVERY_IVL] = 10_000_000, 200
	options[C.ZMQ_SNDBUF], options[C.ZMQ_RCVBUF] = socketBuffer, socketBuffer
	for option, value := range options {
		if rc, err := C.zmq_setsockopt(socket, option, unsafe.Pointer(&value), C.sizeof_int); rc != 0 {
			return nil, fmt.Errorf("zmq_setsockopt %d: %w", option, err)
		}
	}
	address := C.CString(fmt.Sprintf("epgm://%v;%v", z.Addr, c.group()))
	defer C.free(unsafe.Pointer(address))
	if rc, err := C.zmq_connect(socket, address); rc != 0 {
		return nil, fmt.Errorf("zmq_connect: %w", err)
	}
	return socket, awaitJoin(c)
}

// awaitJoin waits for ZeroMQ's own thread, which joins the group after zmq_connect has returned.
func awaitJoin(c channel) error {
	group := fmt.Appendf(nil, "%08X", binary.NativeEndian.Uint32(c.group().Addr().AsSlice()))
	for range 5000 {
		if joined, err := os.ReadFile("/proc/self/net/igmp"); err != nil || bytes.Contains(joined, group) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("ZeroMQ did not join %v", c.group())
}

func (z *zeroMQ) senders(c channel) ([]sender, error) {
	options := map[C.int]C.int{C.ZMQ_XPUB_NODROP: 1, C.ZMQ_SNDHWM: 0}
	if z.Bulk {
		options[C.ZMQ_SNDHWM] = 10_000
	}
	socket, err := z.socket(C.ZMQ_XPUB, c, options)
	return []sender{&batcher{make([]byte, 0, z.batch*z.Size), func(b []byte) error {
		if rc, err := C.send_all(socket, (*C.char)(unsafe.Pointer(&b[0])), C.int(z.Size), C.int(len(b)/z.Size)); rc != 0 {
			return fmt.Errorf("zmq_send: %w", err)
		}
		return nil
	}}}, err
}

func (z *zeroMQ) receiver(c channel) (receiver, error) {
	socket, err := z.socket(C.ZMQ_SUB, c, map[C.int]C.int{C.ZMQ_RCVHWM: 0})
	if err != nil {
		return nil, err
	}
	if rc, err := C.zmq_setsockopt(socket, C.ZMQ_SUBSCRIBE, nil, 0); rc != 0 {
		return nil, fmt.Errorf("ZMQ_SUBSCRIBE: %w", err)
	}
	buffer := make([]byte, z.batch*z.Size)
	return unbatch(z.Size, func() ([]byte, error) {
		n, err := C.receive_some(socket, (*C.char)(unsafe.Pointer(&buffer[0])), C.int(z.Size), C.int(z.batch))
		if n < 0 {
			return nil, fmt.Errorf("zmq_recv: %w", err)
		}
		return buffer[:int(n)*z.Size], nil
	}), nil
}
