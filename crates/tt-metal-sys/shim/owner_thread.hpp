// The one thread that takes and frees chips.
//
// Tenstorrent's driver marks a chip as in use with a robust mutex. Only the thread that locked it
// can unlock it, and it is lost when that thread ends. A caller may open a device on one thread and
// close it on another, so both happen here, on a thread that lasts as long as the process.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <queue>
#include <thread>

namespace ttm {

class OwnerThread {
public:
    static OwnerThread& get() {
        static auto* thread = new OwnerThread;
        return *thread;
    }

    /// Waits for `work` to run on the thread, and throws what it throws.
    void run(std::function<void()> work) {
        std::unique_lock lock(mutex_);
        auto result = tasks_.emplace(std::move(work)).get_future();
        lock.unlock();
        posted_.notify_one();
        result.get();
    }

    /// False in a forked child, which has no such thread.
    bool is_in_this_process() const { return process_ == getpid(); }

private:
    OwnerThread() { std::thread(&OwnerThread::serve, this).detach(); }

    [[noreturn]] void serve() {
        for (;;) {
            std::unique_lock lock(mutex_);
            posted_.wait(lock, [&] { return !tasks_.empty(); });
            auto task = std::move(tasks_.front());
            tasks_.pop();
            lock.unlock();
            task();
        }
    }

    const pid_t process_ = getpid();
    std::mutex mutex_;
    std::condition_variable posted_;
    std::queue<std::packaged_task<void()>> tasks_;
};

}  // namespace ttm
