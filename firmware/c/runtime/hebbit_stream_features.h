/* The index of each feature within a channel, for C and for assembly. */
#define HEBBIT_MEAN 0
#define HEBBIT_PEAK 1
#define HEBBIT_TROUGH 2
#define HEBBIT_DEVIATION 3
#define HEBBIT_ABOVE 4
#define HEBBIT_CROSSINGS 5
#define HEBBIT_RISES 6
#define HEBBIT_CHANGE_1 7
#define HEBBIT_CHANGE_4 8
#define HEBBIT_CHANGE_16 9
#define HEBBIT_DISAGREEMENT 10
#define HEBBIT_FEATURES 11
