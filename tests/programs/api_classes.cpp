// The C API from C++: spans end when an exception passes, also one thrown after the stop.
#include <record.h>

#include <cstdio>

namespace game
{
__attribute__((noipa)) void draw(int frame)
{
    RECORD_SPAN("draw");
    if (frame == 3)
        record_stop();
    if (frame > 0)
        throw frame;
}
} // namespace game

int main()
{
    RecordOptions options = record_options();
    options.configuration_text = "_ZN4game4drawEi";
    if (record_start(&options, nullptr) != 0)
        return 1;
    for (int frame = 0; frame < 4; frame++) {
        try {
            game::draw(frame);
        } catch (int thrown) {
            std::printf("caught %d\n", thrown);
        }
    }
    RecordStatistics *statistics;
    if (record_statistics_read(&statistics) != 0)
        return 1;
    for (size_t i = 0; i < statistics->count; i++)
        std::printf("%s %d\n", statistics->functions[i]->name,
                    static_cast<int>(statistics->functions[i]->count));
    record_statistics_free(statistics);
    return 0;
}
