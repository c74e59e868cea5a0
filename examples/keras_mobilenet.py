"""Compiles Keras's MobileNet into mobilenet.dfp, and measures it. It needs `pip install '.[keras]'`."""

import keras

from mxflow import Benchmark, NeuralCompiler

dfp = NeuralCompiler(models=keras.applications.MobileNet(weights=None), verbose=1).run()
dfp.write("mobilenet.dfp")
with Benchmark(dfp=dfp) as accl:
    _, _, fps = accl.run(frames=1000)
print(f"{fps:.0f} FPS on {accl.device}")
