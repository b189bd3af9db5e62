package main

import (
	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	uberzap "go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

// setUpLogging sends every library's lines through one logger. It takes off the sampler that
// controller-runtime adds last, which would drop the lines of refusals that come in a burst.
func setUpLogging(options *zap.Options) logr.Logger {
	var unsampled zapcore.Core
	sampled := zap.NewRaw(zap.UseFlagOptions(options),
		zap.RawZapOpts(uberzap.WrapCore(func(core zapcore.Core) zapcore.Core {
			unsampled = core
			return core
		})))
	raw := sampled.WithOptions(uberzap.WrapCore(func(zapcore.Core) zapcore.Core { return unsampled }))
	uberzap.RedirectStdLog(raw)
	log := zapr.NewLogger(raw)
	ctrllog.SetLogger(log)
	klog.SetLogger(log)
	return log
}
