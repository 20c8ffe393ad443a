// Runs a model on llama.cpp: `driver MODEL.gguf THREADS`. Each line of standard input is a number
// of steps and some token ids. It empties the KV cache, feeds the ids as one batch, takes that many
// greedy steps, and prints the token that comes next.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llama.h"

enum { kContext = 512 };

static void log_errors(enum ggml_log_level level, const char* text, void* unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

static llama_token feed(struct llama_context* context, llama_token* tokens, int count) {
    if (llama_decode(context, llama_batch_get_one(tokens, count)) != 0) exit(1);
    const float* logits = llama_get_logits_ith(context, -1);
    const int size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    llama_token best = 0;
    for (llama_token id = 1; id < size; ++id) {
        if (logits[id] > logits[best]) best = id;
    }
    return best;
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
    if (!model) return 1;
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = kContext;
    settings.n_threads = settings.n_threads_batch = atoi(argv[2]);
    struct llama_context* context = llama_init_from_model(model, settings);
    if (!context) return 1;

    char line[16 * kContext];
    while (fgets(line, sizeof line, stdin)) {
        llama_memory_clear(llama_get_memory(context), false);
        int steps = atoi(strtok(line, " \n")), count = 0;
        llama_token tokens[kContext];
        for (char* word; count < kContext && (word = strtok(NULL, " \n"));) {
            tokens[count++] = atoi(word);
        }
        llama_token next = feed(context, tokens, count);
        while (steps-- > 0) next = feed(context, &next, 1);
        printf("%d\n", next);
        fflush(stdout);
    }
    return 0;
}
