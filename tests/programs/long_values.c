// `pass_on` does next to nothing, but takes and returns many texts.
enum { TEXTS = 32 };

typedef struct {
    const char *texts[TEXTS];
} Batch;

__attribute__((noipa)) const Batch *pass_on(const Batch *batch)
{
    return batch;
}

int main(void)
{
    static char room[TEXTS][8192];
    static Batch batch;
    for (int i = 0; i < TEXTS; i++) {
        room[i][0] = 'a';
        batch.texts[i] = room[i];
    }
    for (int number = 0; number < 20000; number++)
        pass_on(&batch);
    return 0;
}
