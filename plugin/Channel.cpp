#include "Channel.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/MemoryBuffer.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace rewrite {

/// Reads the engine's command line, which `rewrite plugin` appends to this library: NUL-terminated
/// arguments, then their total size as a 64-bit integer.
static Expected<std::string> readEngineCommand() {
  Dl_info Library;
  if (!dladdr(reinterpret_cast<void *>(&readEngineCommand), &Library))
    return createStringError("cannot determine the path of the rewrite plugin");
  auto File = MemoryBuffer::getFile(Library.dli_fname);
  if (!File)
    return createFileError(Library.dli_fname, File.getError());
  StringRef Contents = (*File)->getBuffer();
  uint64_t Size = MessageReader(Contents.take_back(sizeof(Size)).str()).readInt();
  Contents = Contents.drop_back(sizeof(Size));
  if (Size == 0 || Size > Contents.size() || Contents.back() != '\0')
    return createStringError(Twine(Library.dli_fname) +
                             " has no engine command; load the unmodified file that `rewrite plugin` prints");
  return Contents.take_back(Size).str();
}

Error Channel::connect() {
  const char *Inherited = getenv("REWRITE_ENGINE_FD");
  if (!Inherited)
    return spawnEngine();
  if (StringRef(Inherited).getAsInteger(10, Socket))
    return createStringError("REWRITE_ENGINE_FD is not a file descriptor");
  return Error::success();
}

Error Channel::spawnEngine() {
  std::string Command;
  if (Error Failure = readEngineCommand().moveInto(Command))
    return Failure;
  SmallVector<char *> Arguments;
  for (size_t Start = 0; Start < Command.size(); Start = Command.find('\0', Start) + 1)
    Arguments.push_back(&Command[Start]);
  Arguments.push_back(nullptr);

  int Sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Sockets) != 0)
    return createStringError("cannot create a socket for the rewrite engine: " + sys::StrError());
  Socket = Sockets[0];
  posix_spawn_file_actions_t Actions;
  posix_spawn_file_actions_init(&Actions);
  posix_spawn_file_actions_adddup2(&Actions, Sockets[1], STDIN_FILENO);
  int Status = posix_spawn(&EnginePid, Arguments[0], &Actions, nullptr, Arguments.data(), environ);
  posix_spawn_file_actions_destroy(&Actions);
  close(Sockets[1]);
  if (Status == 0)
    return Error::success();
  EnginePid = 0;
  return createStringError("cannot run the rewrite engine " + Twine(Arguments[0]) + ": " +
                           sys::StrError(Status) + "; if it has moved, run `rewrite plugin` again");
}

int Channel::disconnect() {
  if (Socket >= 0)
    close(std::exchange(Socket, -1));
  int Status = 0;
  if (EnginePid != 0)
    sys::RetryAfterSignal(-1, waitpid, std::exchange(EnginePid, 0), &Status, 0);
  return Status;
}

Error Channel::makeDisconnectError() {
  int Status = disconnect();
  if (WIFSIGNALED(Status))
    return createStringError("the rewrite engine was terminated by signal " + Twine(WTERMSIG(Status)));
  return createStringError("the rewrite engine disconnected with exit status " + Twine(WEXITSTATUS(Status)));
}

Error Channel::sendAll(StringRef Bytes) {
  while (!Bytes.empty()) {
    ssize_t Count = sys::RetryAfterSignal(-1, ::send, Socket, Bytes.data(), Bytes.size(), MSG_NOSIGNAL);
    if (Count <= 0)
      return makeDisconnectError();
    Bytes = Bytes.drop_front(Count);
  }
  return Error::success();
}

Error Channel::receiveAll(char *Buffer, size_t Count) {
  for (size_t Offset = 0; Offset < Count;) {
    ssize_t Received = sys::RetryAfterSignal(-1, ::recv, Socket, Buffer + Offset, Count - Offset, 0);
    if (Received <= 0)
      return makeDisconnectError();
    Offset += Received;
  }
  return Error::success();
}

Error Channel::send(const MessageWriter &Message) {
  MessageWriter Frame;
  Frame.writeString(Message.getBytes());
  return sendAll(Frame.getBytes());
}

Expected<MessageReader> Channel::receive() {
  uint64_t Size = 0;
  if (Error Failure = receiveAll(reinterpret_cast<char *>(&Size), sizeof(Size)))
    return Failure;
  std::string Bytes(Size, '\0');
  if (Error Failure = receiveAll(Bytes.data(), Size))
    return Failure;
  return MessageReader(std::move(Bytes));
}

} // namespace rewrite
