// The connection to the rule engine. engine/compile/protocol.rs defines the messages.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <cstring>
#include <string>
#include <sys/types.h>

namespace rewrite {

/// Encodes a message as 64-bit integers in host byte order and length-prefixed strings.
class MessageWriter {
public:
  void writeInt(int64_t Value) { Bytes.append(reinterpret_cast<const char *>(&Value), sizeof(Value)); }
  void writeString(llvm::StringRef Text) {
    writeInt(Text.size());
    Bytes.append(Text.data(), Text.size());
  }
  llvm::StringRef getBytes() const { return Bytes; }

private:
  std::string Bytes;
};

/// Decodes a message. Reading past its end yields zeros and empty strings.
class MessageReader {
public:
  explicit MessageReader(std::string Bytes) : Bytes(std::move(Bytes)) {}
  int64_t readInt() {
    int64_t Value = 0;
    llvm::StringRef Field = readBytes(sizeof(Value));
    std::memcpy(&Value, Field.data(), Field.size());
    return Value;
  }
  llvm::StringRef readString() { return readBytes(readInt()); }

private:
  llvm::StringRef readBytes(size_t Count) {
    llvm::StringRef Field = llvm::StringRef(Bytes).substr(Offset, Count);
    Offset += Field.size();
    return Field;
  }

  std::string Bytes;
  size_t Offset = 0;
};

/// A socket to the engine, which runs in another process so that its failure cannot crash the compiler.
class Channel {
public:
  Channel() = default;
  Channel(const Channel &) = delete;
  ~Channel() { disconnect(); }

  /// Uses the socket inherited from `rewrite compile`, or else starts the command stored in this library.
  llvm::Error connect();
  /// Closes the socket and reaps the engine. Returns its wait status, or 0 if it is not a child process.
  int disconnect();
  llvm::Error send(const MessageWriter &Message);
  llvm::Expected<MessageReader> receive();

private:
  llvm::Error spawnEngine();
  llvm::Error sendAll(llvm::StringRef Bytes);
  llvm::Error receiveAll(char *Buffer, size_t Count);
  llvm::Error makeDisconnectError();

  int Socket = -1;
  pid_t EnginePid = 0;
};

} // namespace rewrite
