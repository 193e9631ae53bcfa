// unsliced: only the driver reads that header
#define HEADER "inc/template.h"
#define NAME computed
#include HEADER
