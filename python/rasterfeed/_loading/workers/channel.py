"""A socket for small messages, each of which may carry one descriptor."""

from __future__ import annotations

import array
import contextlib
import errno
import os
import pickle
import socket
import weakref
from typing import Any

_MOST_BYTES = 1 << 16


class Channel:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, fileno=fd)
        self._socket.setblocking(True)  # Whatever socket.setdefaulttimeout has been given.
        weakref.finalize(self, self._socket.close).atexit = False  # At exit, a daemon thread may still read.

    @staticmethod
    def pair() -> tuple[Channel, Channel]:
        one, other = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        return Channel(one.detach()), Channel(other.detach())

    def send(self, *message: Any, fd: int | None = None) -> None:
        """Does nothing if the peer has gone, which `receive` reports."""
        rights = [] if fd is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [fd]))]
        with contextlib.suppress(ConnectionError):
            self._socket.sendmsg([pickle.dumps(message)], rights, socket.MSG_NOSIGNAL)

    def receive(self, wait: bool = False) -> tuple[Any, ...] | None:
        """The next message, with its descriptor as a further item. Raises EOFError once the peer has gone."""
        flags = socket.MSG_CMSG_CLOEXEC | (0 if wait else socket.MSG_DONTWAIT)
        try:
            data, rights, status, _ = self._socket.recvmsg(_MOST_BYTES, socket.CMSG_SPACE(4), flags)
        except BlockingIOError:
            return None
        except ConnectionResetError:  # The peer left messages unread. Those that it sent can be read after this.
            return self.receive(wait)
        if not data:
            raise EOFError
        if status & socket.MSG_CTRUNC:
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        return (*pickle.loads(data), *(array.array("i", rights[0][2]) if rights else ()))

    def close(self) -> None:
        self._socket.close()

    def hang_up(self) -> None:
        """The peer sees this even while a forked child holds a copy of the descriptor."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
