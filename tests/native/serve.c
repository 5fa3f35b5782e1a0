// Runs a SavedModel through TensorFlow's C API alone.
//
//   serve MODEL [in TENSOR DTYPE FILE RANK DIM...]... [out TENSOR FILE]...
//
// TENSOR is "operation:index", DTYPE a TF_DataType number, and each FILE holds a tensor's raw bytes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

enum { MOST = 32 };

static void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "%s\n", message);
    exit(1);
  }
}

static TF_Output find(TF_Graph *graph, char *name) {
  char *colon = strrchr(name, ':');
  *colon = '\0';
  TF_Output output = {TF_GraphOperationByName(graph, name), atoi(colon + 1)};
  require(output.oper != NULL, "no such operation");
  return output;
}

int main(int argc, char **argv) {
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  const char *tag = "serve";
  TF_Session *session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1, graph, NULL, status);
  require(TF_GetCode(status) == TF_OK, TF_Message(status));

  TF_Output inputs[MOST], outputs[MOST];
  TF_Tensor *fed[MOST], *fetched[MOST];
  const char *paths[MOST];
  int num_inputs = 0, num_outputs = 0;
  for (char **word = argv + 2; word < argv + argc;) {
    if (strcmp(word[0], "in") == 0) {
      TF_DataType dtype = atoi(word[2]);
      int rank = atoi(word[4]);
      int64_t dims[MOST];
      size_t size = TF_DataTypeSize(dtype);
      for (int axis = 0; axis < rank; axis++) size *= dims[axis] = atol(word[5 + axis]);
      inputs[num_inputs] = find(graph, word[1]);
      fed[num_inputs] = TF_AllocateTensor(dtype, dims, rank, size);
      FILE *file = fopen(word[3], "rb");
      require(file && fread(TF_TensorData(fed[num_inputs++]), 1, size, file) == size, "cannot read an input");
      fclose(file);
      word += 5 + rank;
    } else {
      outputs[num_outputs] = find(graph, word[1]);
      paths[num_outputs++] = word[2];
      word += 3;
    }
  }
  TF_SessionRun(session, NULL, inputs, fed, num_inputs, outputs, fetched, num_outputs, NULL, 0, NULL, status);
  require(TF_GetCode(status) == TF_OK, TF_Message(status));
  for (int index = 0; index < num_outputs; index++) {
    FILE *file = fopen(paths[index], "wb");
    require(file != NULL, "cannot write an output");
    fwrite(TF_TensorData(fetched[index]), 1, TF_TensorByteSize(fetched[index]), file);
    fclose(file);
  }
  TF_DeleteSession(session, status);
  return 0;
}
