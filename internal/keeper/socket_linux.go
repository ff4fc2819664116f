package keeper

import (
	"encoding/binary"
	"io"
	"reflect"
	"time"

	"golang.org/x/sys/unix"
)

// maxMessage is above the kernel's bound on arguments and environment.
const maxMessage = 16 << 20

// socket carries messages, each behind its length, and descriptors.
type socket int

// send never raises SIGPIPE. A deadline is left to the caller's SO_SNDTIMEO.
func (s socket) send(message any, fds ...int) error {
	b := encode(make([]byte, 4, 256), reflect.ValueOf(message).Elem())
	if len(b) > maxMessage {
		return unix.E2BIG
	}
	binary.NativeEndian.PutUint32(b, uint32(len(b)-4))
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for len(b) > 0 {
		n, err := unix.SendmsgN(int(s), b, rights, nil, unix.MSG_NOSIGNAL)
		if err == unix.EINTR {
			continue
		} else if err != nil {
			return err
		}
		b, rights = b[n:], nil
	}
	return nil
}

// receive blocks for one message. The descriptors are close-on-exec.
func (s socket) receive(message any) (fds []int, err error) {
	var header [4]byte
	if fds, err = s.fill(header[:], make([]byte, unix.CmsgSpace(4*maxFiles))); err != nil {
		return nil, err
	}
	size := binary.NativeEndian.Uint32(header[:])
	if size > maxMessage {
		return nil, errGarbled
	}
	body := make([]byte, size)
	if _, err = s.fill(body, nil); err == nil {
		_, err = decode(body, reflect.ValueOf(message).Elem())
	}
	return fds, err
}

func (s socket) fill(b, control []byte) (fds []int, err error) {
	for len(b) > 0 {
		n, size, _, _, err := unix.Recvmsg(int(s), b, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case err == unix.EINTR:
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return nil, io.EOF
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) > 0 {
			fds, _ = unix.ParseUnixRights(&messages[0])
		}
		b = b[n:]
	}
	return fds, nil
}

// readable waits until a message, or the end, is there to be read.
func (s socket) readable(patience time.Duration) bool {
	// In steps, so that time spent stopped does not use the patience up.
	for ; patience > 0; patience -= time.Second {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(s), Events: unix.POLLIN}}, 1000)
		if err == unix.EINTR {
			patience += time.Second
		} else if n > 0 {
			return true
		}
	}
	return false
}
