/* Marks what the shared libraries export. */
#pragma once

#define MXFLOW_API __attribute__((visibility("default")))
#define MXFLOW_PRIVATE __attribute__((visibility("hidden")))
